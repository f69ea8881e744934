#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/data/labels.h"
#include "core/data/matrix.h"

namespace varibatch {

enum class ElementKind : uint8_t { kSigned, kUnsigned, kFloat, kByteText, kUtf32Text };

struct ElementType {
  ElementKind kind = ElementKind::kFloat;
  // In bytes: 1, 2, 4 or 8 for integers, and 2, 4, 8 or sizeof(long double) for floats.
  Index size = 4;
  bool big_endian = false;
};

// An array as it lies in a file. `data` holds exactly the elements that the shape calls for.
struct ArrayView {
  ElementType type;
  std::vector<Index> shape;
  bool fortran_order = false;
  std::string_view data;
};

// One row for each index of the first axis. If `owner` keeps the data alive and it is already
// float32 in row order, the matrix refers to it and nothing is copied.
Matrix ToMatrix(const ArrayView& array, std::shared_ptr<void> owner = nullptr);

// The elements of a vector of numbers, such as row numbers or weights.
Buffer<double> ToVector(const ArrayView& array);

// One label for each element of a vector of whole numbers or text.
Labels ToLabels(const ArrayView& array);

}  // namespace varibatch
