#pragma once

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/result.h>

namespace varibatch::io {

// Arrow's memory, charged to the MemoryBudget: a file's own sizes decide what Arrow allocates.
arrow::MemoryPool* ChargedPool();

inline std::shared_ptr<arrow::io::BufferReader> InputOf(std::string_view bytes) {
  return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
}

// Turns a failure of Arrow's into an Error.
void Check(const arrow::Status& status);

template <typename T>
T Check(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace varibatch::io
