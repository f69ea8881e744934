#include "core/data/matrix.h"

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

void Matrix::CheckFinite() const {
  const float* bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
  if (bad == values.end()) return;
  const Index at = bad - values.begin();
  RequireFinite(*bad, at / columns, at % columns);
}

void RequireFinite(float value, Index row, Index column) {
  if (std::isfinite(value)) return;
  Fail(Reason::kInvalidData, "row ", row, ", column ", column, " (counting from 0) is ",
       std::isnan(value) ? "NaN" : "infinite or too large for float32",
       "; replace it with a finite number", std::isnan(value) ? "" : " or rescale the features");
}

}  // namespace varibatch
