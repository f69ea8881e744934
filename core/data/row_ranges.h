#pragma once

#include <memory>

#include "core/data/dataset.h"

// Datasets made of the rows of others. Each equals an upload of those rows, ids included.
namespace varibatch {

// It shares the dataset's features.
std::shared_ptr<const Dataset> FirstRows(const std::shared_ptr<const Dataset>& dataset, Index rows);

// Refuses rows that have other columns, labels or attributes.
std::shared_ptr<const Dataset> Concatenate(const Dataset& first, const Dataset& second);

}  // namespace varibatch
