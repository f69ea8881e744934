#pragma once

#include <arrow/result.h>

#include <utility>

namespace arrow {
class MemoryPool;
}

namespace varibatch::io {

// Arrow's memory, charged to the MemoryBudget: a file's own sizes decide what Arrow allocates.
arrow::MemoryPool* ChargedPool();

// Turns a failure of Arrow's into an Error.
void Check(const arrow::Status& status);

template <typename T>
T Check(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace varibatch::io
