#pragma once

#include "core/io/mapped_file.h"
#include "core/io/table.h"

namespace varibatch::io {

// Reads what numpy.savez, numpy.savez_compressed and scipy.sparse.save_npz write.
Table ReadNpz(const SharedBytes& file, const Request& request);

}  // namespace varibatch::io
