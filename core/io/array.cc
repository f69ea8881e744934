#include "core/io/array.h"

#include <arrow/util/float16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "absl/strings/str_join.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

static_assert(std::endian::native == std::endian::little);

// Floats of 16 bits, which C++20 has no types for. A bfloat16 is the upper half of a float32.
template <bool kBrain>
struct ShortFloat {
  explicit operator float() const {
    return kBrain ? std::bit_cast<float>(uint32_t{bits} << 16)
                  : arrow::util::Float16::FromBits(bits).ToFloat();
  }
  explicit operator long double() const { return static_cast<float>(*this); }

  uint16_t bits;
};

template <typename T>
T Load(const ArrayView& array, Index at) {
  std::array<char, sizeof(T)> bytes;
  std::memcpy(bytes.data(), array.data.data() + (at * sizeof(T)), sizeof(T));
  if (array.type.big_endian) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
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
    visit(ShortFloat<true>{});
  } else {
    VisitTypeOfSize<ShortFloat<false>, float, double, long double>(type.size, visit);
  }
}

bool IsVector(const ArrayView& array) {
  return !array.shape.empty() && !array.data.empty() &&
         std::ranges::max(array.shape) == ElementCount(array);
}

// Where each column's first element lies, counted in elements.
Buffer<Index> ColumnStarts(const ArrayView& array, Index columns) {
  if (!array.fortran_order) return Iota(columns);
  std::vector<Index> steps(array.shape.size());
  std::partial_sum(array.shape.begin(), array.shape.end(), steps.begin(), std::multiplies());
  return PlacesByRow(std::span(array.shape).subspan(1), steps);
}

// As UTF-8, and without its padding.
std::string TextAt(const ArrayView& array, Index at) {
  std::string text(array.data.substr(at * array.type.size, array.type.size));
  if (array.type.kind == ElementKind::kUtf32Text) {
    const Index width = array.type.size / 4;
    size_t size = 0;
    for (Index i = at * width; i < (at + 1) * width; ++i) {
      // What is past Unicode's range stays so, and is refused as not being UTF-8.
      U8_APPEND_UNSAFE(text, size, std::min(Load<uint32_t>(array, i), 0x110000U));
    }
    text.resize(size);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace

void CheckSize(const ArrayView& array) {
  // NumPy's own limit.
  if (array.shape.size() > 64 || std::ranges::any_of(array.shape, [](Index n) { return n < 0; })) {
    Fail(Reason::kInvalidData, "has a damaged shape in its header; save or copy it again");
  }
  auto needed = static_cast<long double>(array.type.size);
  for (const Index extent : array.shape) needed *= static_cast<long double>(extent);
  const auto held = static_cast<long double>(array.data.size());
  if (needed == held) return;
  Fail(Reason::kInvalidData, needed > held ? "is truncated" : "is longer than one array",
       ": the shape (", absl::StrJoin(array.shape, ", "), ") needs ", static_cast<double>(needed),
       " bytes and it holds ", array.data.size(),
       needed > held ? "; save or copy it again" : "; concatenate the arrays and save them once");
}

void CopyAsFloats(const ArrayView& array, float* out, Index stride) {
  VisitNumberType(array.type, [&, count = ElementCount(array)]<typename T>(T) {
    for (Index i = 0; i < count; ++i) out[i * stride] = static_cast<float>(Load<T>(array, i));
  });
}

long double NumberAt(const ArrayView& array, Index at) {
  long double value = 0;
  VisitNumberType(array.type,
                  [&]<typename T>(T) { value = static_cast<long double>(Load<T>(array, at)); });
  return value;
}

Buffer<Index> PlacesByRow(std::span<const Index> shape, std::span<const Index> steps) {
  Buffer<Index> places = Iota(std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies()));
  for (Index& place : places) {
    Index rest = std::exchange(place, 0);
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      place += rest % shape[axis] * steps[axis];
    }
  }
  return places;
}

Matrix ToMatrix(const ArrayView& array) {
  if (IsText(array.type)) Fail(Reason::kInvalidData, "holds text; features must be numbers");
  if (array.shape.empty() || array.data.empty()) {
    Fail(Reason::kInvalidData, "has the shape (", absl::StrJoin(array.shape, ", "),
         "); features need at least one row and one column");
  }
  const Index rows = array.shape[0];
  const Index columns = ElementCount(array) / rows;
  Matrix::CheckShape(rows, columns);
  const auto [kind, size, big_endian] = array.type;
  const void* data = array.data.data();
  if (array.owner != nullptr && !IsIntegral(array.type) && size <= 4 && !big_endian &&
      !array.fortran_order && reinterpret_cast<uintptr_t>(data) % size == 0) {
    const Index count = rows * columns;
    if (size == 4) return {rows, columns, {array.owner, static_cast<const float*>(data), count}};
    const auto format =
        kind == ElementKind::kFloat ? HalfFormat::kFloat16 : HalfFormat::kBrainFloat16;
    return {rows, columns, {}, {array.owner, static_cast<const uint16_t*>(data), count}, format};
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
  for (Index i = 0; i < values.size(); ++i) values[i] = static_cast<double>(NumberAt(array, i));
  return values;
}

void AddValues(const ArrayView& array, Index column, io::ValueCollector& values) {
  const Index rows = array.shape[0];
  const Index columns = ElementCount(array) / rows;
  for (Index row = 0; row < rows; ++row) {
    const Index at = array.fortran_order ? (column * rows) + row : (row * columns) + column;
    if (IsText(array.type)) {
      values.AddText(TextAt(array, at));
    } else {
      values.AddNumber(NumberAt(array, at), IsIntegral(array.type));
    }
  }
}

void AddVector(const ArrayView& array, io::ValueCollector& values) {
  if (!IsVector(array)) {
    Fail(Reason::kInvalidData, "has the shape (", absl::StrJoin(array.shape, ", "),
         "); give one value for each row (for one-hot labels, their argmax)");
  }
  AddValues({array.type, {ElementCount(array)}, false, array.data}, 0, values);
}

}  // namespace varibatch
