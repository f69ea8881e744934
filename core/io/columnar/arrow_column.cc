#include "core/io/columnar/arrow_column.h"

#include <arrow/array.h>
#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/json/parser.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>

#include <cmath>
#include <numeric>

#include "core/io/array.h"
#include "core/io/columnar/arrow_support.h"
#include "core/io/text/cells.h"
#include "core/io/text/vector_text.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

using arrow::Type;

template <typename T, typename Base>
const T& As(const Base& value) {
  return static_cast<const T&>(value);
}

bool IsList(Type::type id) {
  return id != Type::MAP && (arrow::is_list(id) || arrow::is_list_view(id));
}
bool IsString(Type::type id) { return arrow::is_string(id) || id == Type::STRING_VIEW; }
bool IsBytes(Type::type id) {
  return arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id);
}
bool IsNumber(Type::type id) {
  return arrow::is_numeric(id) || arrow::is_decimal(id) || id == Type::BOOL;
}

// Arrow's JSON parser leaves numbers as they are written.
bool IsJsonNumber(const arrow::Field& field) {
  return field.metadata() == arrow::json::Kind::Tag(arrow::json::Kind::kNumber);
}

std::shared_ptr<arrow::DataType> Decoded(std::shared_ptr<arrow::DataType> type) {
  if (type->id() == Type::DICTIONARY) return Decoded(As<arrow::DictionaryType>(*type).value_type());
  return type->id() == Type::EXTENSION ? Decoded(As<arrow::ExtensionType>(*type).storage_type())
                                       : type;
}

// Where value `i` lies once dictionaries and extensions are looked through. Null if it is missing.
const arrow::Array* Find(const arrow::Array& array, Index& i) {
  if (array.IsNull(i)) return nullptr;
  if (array.type_id() == Type::EXTENSION)
    return Find(*As<arrow::ExtensionArray>(array).storage(), i);
  if (array.type_id() != Type::DICTIONARY) return &array;
  i = As<arrow::DictionaryArray>(array).GetValueIndex(i);
  return Find(*As<arrow::DictionaryArray>(array).dictionary(), i);
}

// The rows from `begin` up to `end`, of integers or floats.
ArrayView ViewOf(const arrow::Array& array, Index begin, Index end) {
  const Index size = array.type()->byte_width();
  const ElementKind kind = arrow::is_floating(array.type_id())         ? ElementKind::kFloat
                           : arrow::is_signed_integer(array.type_id()) ? ElementKind::kSigned
                                                                       : ElementKind::kUnsigned;
  const char* first = array.data()->GetValues<char>(1, (array.offset() + begin) * size);
  return {.type = {kind, size}, .shape = {}, .data = {first, first + ((end - begin) * size)}};
}

std::string_view StringAt(const arrow::Array& array, Index i) {
  if (arrow::is_binary_like(array.type_id())) return As<arrow::BinaryArray>(array).GetView(i);
  if (arrow::is_large_binary_like(array.type_id()))
    return As<arrow::LargeBinaryArray>(array).GetView(i);
  return As<arrow::BinaryViewArray>(array).GetView(i);
}

std::string DecimalAt(const arrow::Array& array, Index i) {
  return Check(array.GetScalar(i))->ToString();
}

long double NumberAt(const arrow::Array& array, Index i) {
  if (array.type_id() == Type::BOOL) return As<arrow::BooleanArray>(array).Value(i) ? 1 : 0;
  if (array.type_id() == Type::DECIMAL128) {
    return arrow::Decimal128(As<arrow::Decimal128Array>(array).GetValue(i))
        .ToDouble(As<arrow::DecimalType>(*array.type()).scale());
  }
  if (arrow::is_decimal(array.type_id()))
    return ParseNumber(DecimalAt(array, i)).value_or(Number{NAN, '\0'}).value;
  return varibatch::NumberAt(ViewOf(array, i, i + 1), 0);
}

// Finds the class of a list array among `Lists`.
template <typename List, typename... Lists>
void AppendList(const arrow::Array& array, Index i, std::vector<float>& out) {
  if constexpr (sizeof...(Lists) > 0) {
    if (array.type_id() != List::TypeClass::type_id) return AppendList<Lists...>(array, i, out);
  }
  const auto& list = As<List>(array);
  AppendNumbers(*list.values(), list.value_offset(i), list.value_offset(i) + list.value_length(i),
                out);
}

// A tensor is stored in the order of its shape, and meant in the order of its permutation.
void Permute(const arrow::extension::FixedShapeTensorType& type, std::span<float> tensor) {
  const std::vector<Index>& extents = type.shape();
  double size = 1;
  for (const Index extent : extents) size *= static_cast<double>(std::max<Index>(extent, 0));
  if (!std::ranges::is_permutation(type.permutation(), Iota(std::ssize(extents))) ||
      size != static_cast<double>(tensor.size())) {
    Fail(Reason::kInvalidData, "does not fit its tensor's shape and permutation; save it again");
  }
  std::vector<Index> shape;
  std::vector<Index> steps;
  for (const Index axis : type.permutation()) {
    shape.push_back(extents[axis]);
    steps.push_back(
        std::reduce(extents.begin() + axis + 1, extents.end(), Index{1}, std::multiplies()));
  }
  const std::vector<float> stored(tensor.begin(), tensor.end());
  std::ranges::transform(PlacesByRow(shape, steps), tensor.begin(),
                         [&](Index at) { return stored[at]; });
}

void AppendValue(const arrow::Array& column, Index i, std::vector<float>& out) {
  const size_t before = out.size();
  const arrow::Array* array = Find(column, i);
  if (array == nullptr)
    Fail(Reason::kInvalidData, "has a missing value; fill it in, or name other --columns");
  const Type::type id = array->type_id();
  if (IsString(id)) return AppendVectorText(StringAt(*array, i), out);
  if (IsNumber(id)) return out.push_back(static_cast<float>(NumberAt(*array, i)));
  if (IsList(id)) {
    AppendList<arrow::ListArray, arrow::LargeListArray, arrow::FixedSizeListArray,
               arrow::ListViewArray, arrow::LargeListViewArray>(*array, i, out);
  } else if (SparkVector::IsType(*array->type())) {
    const SparkVector vector(*array, i);
    Matrix::CheckShape(1, static_cast<Index>(before) + vector.size);
    out.resize(before + vector.size);
    for (size_t at = 0; at < vector.values.size(); ++at) {
      out[before + static_cast<size_t>(vector.indices[at])] += vector.values[at];
    }
  } else {
    Fail(Reason::kInvalidData, "has the type ", Quoted(column.type()->ToString()),
         "; give --columns numbers or lists of numbers");
  }
  const auto* tensor =
      dynamic_cast<const arrow::extension::FixedShapeTensorType*>(column.type().get());
  if (tensor != nullptr && !tensor->permutation().empty())
    Permute(*tensor, std::span(out).subspan(before));
}

ColumnKind KindOfType(const arrow::Field& field) {
  const auto decoded = Decoded(field.type());
  const arrow::DataType& type = *decoded;
  if (IsNumber(type.id()) || IsJsonNumber(field)) return ColumnKind::kNumbers;
  if (type.id() == Type::NA) return ColumnKind::kEmpty;
  if (IsString(type.id())) return ColumnKind::kText;
  if (SparkVector::IsType(type)) return ColumnKind::kVectors;
  if (IsBytes(type.id()) || type.id() == Type::FIXED_SIZE_BINARY) return ColumnKind::kUnreadable;
  for (const auto& child : type.fields()) {
    const ColumnKind kind = KindOfType(*child);
    if (kind == ColumnKind::kUnreadable || (kind == ColumnKind::kText && IsList(type.id())))
      return kind;
    if (kind != ColumnKind::kNumbers && kind != ColumnKind::kVectors) continue;
    return IsList(type.id()) ? ColumnKind::kVectors : ColumnKind::kUnreadable;
  }
  return ColumnKind::kOther;
}

}  // namespace

ColumnKind KindOf(const arrow::Field& field,
                  absl::FunctionRef<std::shared_ptr<arrow::Array>()> first_rows) {
  if (const ColumnKind kind = KindOfType(field); kind != ColumnKind::kText) return kind;
  std::shared_ptr<arrow::Array> texts = first_rows();
  const bool nested = IsList(texts->type_id());
  while (IsList(texts->type_id())) texts = arrow::MakeArray(texts->data()->child_data[0]);
  if (!IsString(Decoded(texts->type())->id())) return ColumnKind::kText;
  std::vector<std::string_view> cells;
  for (Index row = 0; row < texts->length() && cells.size() < kSampleRows; ++row) {
    Index at = row;
    if (const arrow::Array* array = Find(*texts, at))
      cells.push_back(Trimmed(StringAt(*array, at)));
  }
  const ColumnKind kind = KindOfCells(cells);
  if (kind != ColumnKind::kNumbers)
    return nested && kind == ColumnKind::kTextVectors ? ColumnKind::kUnreadable : kind;
  // Whole numbers that were saved as text are codes.
  const bool fractions = std::ranges::any_of(cells, [](std::string_view cell) {
    return ParseNumber(cell).value_or(Number{}).mark != '\0';
  });
  return fractions ? ColumnKind::kUnreadable : ColumnKind::kText;
}

void AppendNumbers(const arrow::Array& column, Index begin, Index end, std::vector<float>& out) {
  if (begin == end) return;
  // List views may share their values, so a small file can hold lists of any length.
  Matrix::CheckShape(1, std::ssize(out) + end - begin);
  const size_t size = out.size();
  out.resize(size + end - begin);
  if (CopyPlainNumbers(column, begin, end, &out[size], 1)) return;
  out.resize(size);
  for (Index i = begin; i < end; ++i) {
    const size_t before = out.size();
    AppendValue(column, i, out);
    if (out.size() == before && end - begin > 1)
      Fail(Reason::kInvalidData, "holds an empty list; fill it in");
  }
}

bool CopyPlainNumbers(const arrow::Array& column, Index begin, Index end, float* out,
                      Index stride) {
  if (column.null_count() > 0) return false;
  if (arrow::is_numeric(column.type_id())) {
    CopyAsFloats(ViewOf(column, begin, end), out, stride);
    return true;
  }
  // JSON's numbers come as a dictionary of their texts.
  if (column.type_id() != Type::DICTIONARY || column.type()->byte_width() != 4) return false;
  const arrow::Array& texts = *As<arrow::DictionaryArray>(column).dictionary();
  if (texts.type_id() != Type::STRING || texts.null_count() > 0) return false;
  const auto* places = column.data()->GetValues<uint32_t>(1);
  for (Index i = begin; i < end; ++i, out += stride) {
    if (!ParsePlainFloat(As<arrow::StringArray>(texts).GetView(places[i]), *out)) return false;
  }
  return true;
}

bool SparkVector::IsType(const arrow::DataType& type) {
  return type.id() == Type::STRUCT && type.num_fields() <= 4 &&
         As<arrow::StructType>(type).GetFieldIndex("type") >= 0 &&
         As<arrow::StructType>(type).GetFieldIndex("values") >= 0;
}

SparkVector::SparkVector(const arrow::Array& column, Index row) {
  constexpr float kLongest = 1 << 24;
  const auto require = [](bool holds) {
    if (holds) return;
    Fail(Reason::kInvalidData,
         "is missing, or no Spark vector of at most 16777216 finite numbers; ",
         "save it again, or name other --columns");
  };
  require(IsType(*column.type()) && column.IsValid(row));
  const auto numbers = [&](const std::string& name) {
    std::vector<float> out;
    const auto field = As<arrow::StructArray>(column).GetFieldByName(name);
    if (field != nullptr && field->IsValid(row)) AppendNumbers(*field, row, row + 1, out);
    return out;
  };
  sparse = numbers("type") == std::vector{0.0F};
  values = numbers("values");
  indices = sparse ? numbers("indices") : values;
  if (!sparse) std::iota(indices.begin(), indices.end(), 0.0F);
  const auto length = sparse ? numbers("size") : std::vector{static_cast<float>(values.size())};
  require(length.size() == 1 && length[0] >= 1 && length[0] <= kLongest &&
          indices.size() == values.size());
  size = static_cast<Index>(length[0]);
  require(std::ranges::all_of(indices, [&](float at) { return at >= 0 && at <= length[0] - 1; }));
}

void AddValues(const arrow::Field& field, const arrow::Array& column, ValueCollector& values) {
  const Type::type id = Decoded(column.type())->id();
  if (!IsNumber(id) && !IsBytes(id) && id != Type::NA) {
    Fail(Reason::kInvalidData, "has the type ", Quoted(column.type()->ToString()),
         "; give one number or text for each row");
  }
  for (Index row = 0; row < column.length(); ++row) {
    Index at = row;
    const arrow::Array* array = Find(column, at);
    if (IsNumber(id) && !arrow::is_decimal(id)) {
      values.AddNumber(array == nullptr ? NAN : NumberAt(*array, at), !arrow::is_floating(id));
    } else if (array == nullptr) {
      values.AddText("");
    } else if (arrow::is_decimal(id) || IsJsonNumber(field)) {
      // As it is written, since a double may not hold it.
      values.AddCell(IsBytes(id) ? std::string(StringAt(*array, at)) : DecimalAt(*array, at));
    } else {
      values.AddText(StringAt(*array, at));
    }
  }
}

}  // namespace varibatch::io
