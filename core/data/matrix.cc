#include "core/data/matrix.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "core/base/error.h"

namespace varibatch {

void Matrix::CheckShape(Index rows, Index columns) {
  if (rows < 1 || columns < 1) {
    Fail(Reason::kInvalidData, "the features have ", rows, " rows and ", columns,
         " columns; give at least one of each");
  }
  if (columns > kMostColumns) {
    Fail(Reason::kLimitExceeded, "the features have ", columns, " columns, above the limit of ",
         kMostColumns, "; project them to fewer");
  }
}

Matrix Matrix::Zeros(Index rows, Index columns) {
  CheckShape(rows, columns);
  return {rows, columns, Buffer<float>(rows, columns)};
}

void Matrix::Read(Index first, Index count, float* out) const {
  if (halves.empty()) {
    std::copy_n(values.data() + first, count, out);
  } else {
    WidenHalves(halves.data() + first, half_format, count, out);
  }
}

void Matrix::PageIn(Index row) const {
  // A smaller file stays in memory, and the system call would be wasted.
  if (rows * columns < Index{1} << 28) return;
  const Index first = row * columns;
  const auto bytes = halves.empty() ? std::as_bytes(values.Slice(first, first + columns))
                                    : std::as_bytes(halves.Slice(first, first + columns));
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data() - into_page), into_page + bytes.size(),
          MADV_WILLNEED);
}

Matrix Matrix::AsFloats() && {
  if (halves.empty()) return std::move(*this);
  Matrix floats = Zeros(rows, columns);
  Read(0, halves.size(), floats.values.data());
  return floats;
}

void Matrix::CheckFinite() const {
  constexpr Index kBlock = 4096;
  std::array<float, kBlock> room{};
  for (Index first = 0; first < rows * columns; first += kBlock) {
    CheckFinite(first, View(first, std::min(kBlock, rows * columns - first), room.data()));
  }
}

void Matrix::CheckFinite(Index first, std::span<const float> block) const {
  // Zero times a number is NaN only if that is not finite.
  float probe = 0;
#pragma omp simd reduction(+ : probe)
  for (size_t i = 0; i < block.size(); ++i) probe += 0 * block[i];
  for (Index i = 0; std::isnan(probe) && i < std::ssize(block); ++i) {
    RequireFinite(block[i], (first + i) / columns, (first + i) % columns);
  }
}

void RequireFinite(float value, Index row, Index column) {
  if (std::isfinite(value)) return;
  Fail(Reason::kInvalidData, "row ", row, ", column ", column, " (counting from 0) is ",
       std::isnan(value) ? "NaN" : "infinite or too large for float32",
       "; replace it with a finite number", std::isnan(value) ? "" : " or rescale the features");
}

}  // namespace varibatch
