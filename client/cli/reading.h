#pragma once

#include "core/io/read_dataset.h"

namespace varibatch::cli {

// Reads the files, keeping a sparse matrix as it is, and tells the user what was read.
std::shared_ptr<const Dataset> ReadAndReport(DatasetSource source, ReadReport* report = nullptr);

}  // namespace varibatch::cli
