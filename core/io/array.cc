#include "core/io/array.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <unordered_map>

#include "absl/strings/str_join.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

static_assert(std::endian::native == std::endian::little);

// IEEE binary16, which C++20 has no type for.
struct Half {
  explicit operator float() const {
    // The same bits in a float32's places stand for a number 2^112 times smaller.
    float size = std::bit_cast<float>((bits & 0x7fffU) << 13) * 0x1p112F;
    if (size > 65'504) size = (bits & 1023) == 0 ? INFINITY : NAN;
    return (bits & 0x8000) != 0 ? -size : size;
  }
  explicit operator long double() const { return static_cast<float>(*this); }

  uint16_t bits;
};

// The upper half of a float32.
struct BrainFloat {
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  explicit operator long double() const { return static_cast<float>(*this); }

  uint16_t bits;
};

template <typename T>
T Load(ElementType type, const char* data, Index at) {
  std::array<char, sizeof(T)> bytes;
  std::memcpy(bytes.data(), data + (at * sizeof(T)), sizeof(T));
  if (type.big_endian) std::ranges::reverse(bytes);
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

template <typename T>
T Load(const ArrayView& array, Index at) {
  return Load<T>(array.type, array.data.data(), at);
}

template <typename First, typename... Rest, typename Visit>
void VisitTypeOfSize(Index size, const Visit& visit) {
  if (size == sizeof(First)) {
    visit(First{});
  } else if constexpr (sizeof...(Rest) > 0) {
    VisitTypeOfSize<Rest...>(size, visit);
  } else {
    Fail(Reason::kInvalidData, "holds numbers of ", size, " bytes; save them as float32");
  }
}

// Calls visit(T{}) with the C++ type of a numeric element.
template <typename Visit>
void VisitNumberType(ElementType type, const Visit& visit) {
  if (type.kind == ElementKind::kSigned) {
    VisitTypeOfSize<int8_t, int16_t, int32_t, int64_t>(type.size, visit);
  } else if (type.kind == ElementKind::kUnsigned) {
    VisitTypeOfSize<uint8_t, uint16_t, uint32_t, uint64_t>(type.size, visit);
  } else if (type.kind == ElementKind::kBrainFloat) {
    visit(BrainFloat{});
  } else {
    VisitTypeOfSize<Half, float, double, long double>(type.size, visit);
  }
}

bool IsVector(const ArrayView& array) {
  return !array.shape.empty() && !array.data.empty() &&
         std::ranges::max(array.shape) == ElementCount(array);
}

// Where each column's first element lies, counted in elements.
Buffer<Index> ColumnStarts(const ArrayView& array, Index columns) {
  Buffer<Index> starts = Iota(columns);
  if (!array.fortran_order) return starts;
  for (Index& start : starts) {
    Index rest = std::exchange(start, 0);
    for (size_t axis = array.shape.size() - 1; axis > 0; --axis) {
      start = (start * array.shape[axis]) + (rest % array.shape[axis]);
      rest /= array.shape[axis];
    }
    start *= array.shape[0];
  }
  return starts;
}

void AppendUtf8(uint32_t point, std::string& text) {
  if (point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) {
    Fail(Reason::kInvalidData, "a label or attribute is not valid Unicode; save it again");
  }
  constexpr std::array<uint32_t, 4> kLeads = {0, 0xc0, 0xe0, 0xf0};
  const int more = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
  text.push_back(static_cast<char>(kLeads[more] | (point >> (6 * more))));
  for (int i = more - 1; i >= 0; --i) {
    text.push_back(static_cast<char>(0x80 | ((point >> (6 * i)) & 63)));
  }
}

Labels TextLabels(const ArrayView& array) {
  Buffer<int64_t> codes(ElementCount(array));
  std::unordered_map<std::string, int64_t> code_of;
  std::vector<std::string> names;
  for (Index row = 0; row < codes.size(); ++row) {
    const auto [entry, added] = code_of.try_emplace(TextAt(array, row), names.size());
    if (added) names.push_back(entry->first);
    codes[row] = entry->second;
    // Labels::From refuses so many, and the rest would only take memory.
    if (std::ssize(names) > Labels::kMostClasses) break;
  }
  return Labels::From(codes, names);
}

Labels NumberLabels(const ArrayView& array) {
  Buffer<int64_t> codes(ElementCount(array));
  for (Index row = 0; row < codes.size(); ++row) {
    codes[row] = WholeLabel(NumberAt(array.type, array.data.data(), row), row);
  }
  return Labels::From(codes);
}

}  // namespace

void CheckSize(const ArrayView& array) {
  auto needed = static_cast<long double>(array.type.size);
  for (const Index extent : array.shape) needed *= static_cast<long double>(extent);
  const auto held = static_cast<long double>(array.data.size());
  if (needed == held) return;
  Fail(Reason::kInvalidData, needed > held ? "is truncated" : "is longer than one array",
       ": the shape (", absl::StrJoin(array.shape, ", "), ") needs ", static_cast<double>(needed),
       " bytes and it holds ", array.data.size(),
       needed > held ? "; save or copy it again" : "; concatenate the arrays and save them once");
}

void CopyAsFloats(ElementType type, const char* data, Index count, float* out, Index stride) {
  VisitNumberType(type, [&]<typename T>(T) {
    for (Index i = 0; i < count; ++i) out[i * stride] = static_cast<float>(Load<T>(type, data, i));
  });
}

long double NumberAt(ElementType type, const char* data, Index at) {
  long double value = 0;
  VisitNumberType(
      type, [&]<typename T>(T) { value = static_cast<long double>(Load<T>(type, data, at)); });
  return value;
}

std::string TextAt(const ArrayView& array, Index row) {
  std::string text;
  if (array.type.kind == ElementKind::kByteText) {
    text = array.data.substr(row * array.type.size, array.type.size);
  } else {
    const Index width = array.type.size / 4;
    for (Index i = 0; i < width; ++i) AppendUtf8(Load<uint32_t>(array, (row * width) + i), text);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

int64_t WholeLabel(long double value, Index row) {
  if (value != std::floor(value) || value < -0x1p63L || value >= 0x1p63L) {
    Fail(Reason::kInvalidData, "the label of row ", row, " (counting from 0) is ",
         static_cast<double>(value), "; labels name classes, so give 64-bit whole numbers or text");
  }
  return static_cast<int64_t>(value);
}

Matrix ToMatrix(const ArrayView& array, std::shared_ptr<void> owner) {
  if (IsText(array.type)) Fail(Reason::kInvalidData, "holds text; features must be numbers");
  if (array.shape.empty() || array.data.empty()) {
    Fail(Reason::kInvalidData, "has the shape (", absl::StrJoin(array.shape, ", "),
         "); features need at least one row and one column");
  }
  const Index rows = array.shape[0];
  const Index columns = ElementCount(array) / rows;
  Matrix::CheckShape(rows, columns);
  if (owner != nullptr && array.type.kind == ElementKind::kFloat && array.type.size == 4 &&
      !array.type.big_endian && !array.fortran_order &&
      reinterpret_cast<uintptr_t>(array.data.data()) % alignof(float) == 0) {
    const auto* values = reinterpret_cast<const float*>(array.data.data());
    return {rows, columns, Buffer<float>(std::move(owner), values, rows * columns)};
  }
  Matrix matrix = Matrix::Zeros(rows, columns);
  const Buffer<Index> starts = ColumnStarts(array, columns);
  const Index row_step = array.fortran_order ? 1 : columns;
  VisitNumberType(array.type, [&]<typename T>(T) {
    float* out = matrix.values.data();
    for (Index row = 0; row < rows; ++row) {
      for (const Index start : starts) {
        *out++ = static_cast<float>(Load<T>(array, start + (row * row_step)));
      }
    }
  });
  return matrix;
}

Buffer<double> ToVector(const ArrayView& array) {
  if (IsText(array.type) || !IsVector(array)) {
    Fail(Reason::kInvalidData, "is not a vector of numbers; save a one-dimensional array");
  }
  Buffer<double> values(ElementCount(array));
  VisitNumberType(array.type, [&]<typename T>(T) {
    for (Index i = 0; i < values.size(); ++i) {
      values[i] = static_cast<double>(static_cast<long double>(Load<T>(array, i)));
    }
  });
  return values;
}

Labels ToLabels(const ArrayView& array) {
  if (!IsVector(array)) {
    Fail(Reason::kInvalidData, "has the shape (", absl::StrJoin(array.shape, ", "),
         "); give one label for each row (for one-hot labels, their argmax)");
  }
  return IsText(array.type) ? TextLabels(array) : NumberLabels(array);
}

}  // namespace varibatch
