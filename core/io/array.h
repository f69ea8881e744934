#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/matrix.h"
#include "core/io/value_collector.h"

namespace varibatch {

enum class ElementKind : uint8_t { kSigned, kUnsigned, kFloat, kBrainFloat, kByteText, kUtf32Text };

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
  // Keeps `data` alive, if it is set.
  std::shared_ptr<void> owner{};
};

inline bool IsText(ElementType type) {
  return type.kind == ElementKind::kByteText || type.kind == ElementKind::kUtf32Text;
}

inline bool IsIntegral(ElementType type) {
  return type.kind == ElementKind::kSigned || type.kind == ElementKind::kUnsigned;
}

inline Index ElementCount(const ArrayView& array) {
  return std::ssize(array.data) / array.type.size;
}

// Refuses a shape that no array has, or that calls for more or fewer bytes than this one has.
void CheckSize(const ArrayView& array);

// Converts the numbers in the order in which they lie, and writes them `stride` places apart.
void CopyAsFloats(const ArrayView& array, float* out, Index stride);

// A long double holds every 64-bit integer exactly.
long double NumberAt(const ArrayView& array, Index at);

// Where each element lies, row by row, of an array with these extents and steps along its axes.
Buffer<Index> PlacesByRow(std::span<const Index> shape, std::span<const Index> steps);

// One row for each index of the first axis. If the array has an owner and is floats of 16 or 32
// bits in row order, the matrix refers to it and nothing is copied.
Matrix ToMatrix(const ArrayView& array);

// The elements of a vector of numbers, such as row numbers or weights.
Buffer<double> ToVector(const ArrayView& array);

// Adds a column of a matrix. A vector is its own column 0.
void AddValues(const ArrayView& array, Index column, io::ValueCollector& values);
// Adds the one value that `array` has for each row.
void AddVector(const ArrayView& array, io::ValueCollector& values);

}  // namespace varibatch
