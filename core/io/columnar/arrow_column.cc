#include "core/io/columnar/arrow_column.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/util/decimal.h>

#include <cmath>

#include "core/io/array.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

using arrow::Type;

template <typename T, typename Base>
const T& As(const Base& value) {
  return static_cast<const T&>(value);
}

// The values from `begin` up to `end` of an array.
struct Run {
  const arrow::Array* array;
  Index begin;
  Index end;
};

bool IsList(Type::type id) {
  return id == Type::LIST || id == Type::LARGE_LIST || id == Type::FIXED_SIZE_LIST;
}

bool IsNumber(Type::type id) {
  return arrow::is_integer(id) || arrow::is_floating(id) || id == Type::BOOL ||
         id == Type::DECIMAL128;
}

ElementType ElementTypeOf(const arrow::DataType& type) {
  if (arrow::is_floating(type.id())) return {ElementKind::kFloat, type.byte_width()};
  const bool is_signed = arrow::is_signed_integer(type.id());
  return {is_signed ? ElementKind::kSigned : ElementKind::kUnsigned, type.byte_width()};
}

const char* BytesAt(const arrow::Array& array, Index i) {
  return array.data()->GetValues<char>(1, (array.offset() + i) * array.type()->byte_width());
}

long double NumberAt(const arrow::Array& array, Index i) {
  if (array.type_id() == Type::BOOL) return As<arrow::BooleanArray>(array).Value(i) ? 1 : 0;
  if (array.type_id() == Type::DECIMAL128) {
    return arrow::Decimal128(As<arrow::Decimal128Array>(array).GetValue(i))
        .ToDouble(As<arrow::DecimalType>(*array.type()).scale());
  }
  return varibatch::NumberAt(ElementTypeOf(*array.type()), BytesAt(array, i), 0);
}

[[noreturn]] void FailAt(Index row, std::string_view problem) {
  Fail(Reason::kInvalidData, "row ", row, " (counting from 0) ", problem,
       "; fill it in, or leave the column out with --drop-columns");
}

template <typename List>
Run ElementsOf(Run run) {
  const auto& list = As<List>(*run.array);
  if (run.begin == run.end) return {list.values().get(), 0, 0};
  return {list.values().get(), list.value_offset(run.begin), list.value_offset(run.end)};
}

// The innermost values of row `i`.
Run ValuesOf(const arrow::Array& column, Index i, Index first_row) {
  Run run{&column, i, i + 1};
  while (true) {
    if (run.array->null_count() > 0) {
      for (Index at = run.begin; at < run.end; ++at) {
        if (run.array->IsNull(at)) FailAt(first_row + i, "has a missing value");
      }
    }
    switch (run.array->type_id()) {
      case Type::EXTENSION:
        run.array = As<arrow::ExtensionArray>(*run.array).storage().get();
        break;
      case Type::LIST:
        run = ElementsOf<arrow::ListArray>(run);
        break;
      case Type::LARGE_LIST:
        run = ElementsOf<arrow::LargeListArray>(run);
        break;
      case Type::FIXED_SIZE_LIST:
        run = ElementsOf<arrow::FixedSizeListArray>(run);
        break;
      default:
        return run;
    }
  }
}

void CopyRun(Run run, float* out) {
  const arrow::Array& array = *run.array;
  if (array.type_id() == Type::BOOL || array.type_id() == Type::DECIMAL128) {
    for (Index i = run.begin; i < run.end; ++i) *out++ = static_cast<float>(NumberAt(array, i));
  } else {
    CopyAsFloats(ElementTypeOf(*array.type()), BytesAt(array, run.begin), run.end - run.begin, out);
  }
}

// Empty if the label is missing.
std::string LabelAt(const arrow::Array& column, Index i, Index row) {
  if (column.IsNull(i)) return "";
  switch (column.type_id()) {
    case Type::DICTIONARY: {
      const auto& categories = As<arrow::DictionaryArray>(column);
      return LabelAt(*categories.dictionary(), categories.GetValueIndex(i), row);
    }
    case Type::STRING:
    case Type::BINARY:
      return As<arrow::BinaryArray>(column).GetString(i);
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return As<arrow::LargeBinaryArray>(column).GetString(i);
    case Type::STRING_VIEW:
      return As<arrow::BinaryViewArray>(column).GetString(i);
    default:
      if (IsNumber(column.type_id())) return absl::StrCat(WholeLabel(NumberAt(column, i), row));
      Fail(Reason::kInvalidData, "has the type ", Quoted(column.type()->ToString()),
           "; give one whole number or text as each row's label");
  }
}

void AddValue(const arrow::Array& column, Index i, AttributeCollector& attribute) {
  const Type::type id = column.type_id();
  if (column.IsNull(i)) attribute.FailMissing();
  if (id == Type::DICTIONARY) {
    const auto& categories = As<arrow::DictionaryArray>(column);
    AddValue(*categories.dictionary(), categories.GetValueIndex(i), attribute);
  } else if (id == Type::DECIMAL128) {
    // As it is written, since a double may not hold it.
    attribute.AddCell(As<arrow::Decimal128Array>(column).FormatValue(i));
  } else if (arrow::is_floating(id)) {
    attribute.AddReal(static_cast<double>(NumberAt(column, i)));
  } else if (IsNumber(id)) {
    attribute.AddInteger(NumberAt(column, i));
  } else if (arrow::is_base_binary_like(id) || id == Type::STRING_VIEW) {
    attribute.AddText(LabelAt(column, i, attribute.size()));
  } else {
    Fail(Reason::kInvalidData, "has the type ", Quoted(column.type()->ToString()),
         "; give an attribute one number or text for each row");
  }
}

}  // namespace

ColumnKind KindOf(const arrow::DataType& type) {
  const Type::type id = type.id();
  if (id == Type::EXTENSION) return KindOf(*As<arrow::ExtensionType>(type).storage_type());
  if (IsNumber(id)) return ColumnKind::kNumbers;
  if (id == Type::NA) return ColumnKind::kEmpty;
  if (arrow::is_string(id) || id == Type::STRING_VIEW) return ColumnKind::kText;
  if (!IsList(id)) return ColumnKind::kOther;
  const ColumnKind element = KindOf(*type.field(0)->type());
  const bool numeric = element == ColumnKind::kNumbers || element == ColumnKind::kVectors;
  return numeric ? ColumnKind::kVectors : ColumnKind::kOther;
}

Index WidthOf(const arrow::Array& column, Index first_row) {
  const Run run = ValuesOf(column, 0, first_row);
  if (!IsNumber(run.array->type_id())) {
    Fail(Reason::kInvalidData, "has the type ", Quoted(column.type()->ToString()),
         "; choose columns of numbers or of lists of numbers");
  }
  if (run.begin == run.end) FailAt(first_row, "is an empty list");
  return run.end - run.begin;
}

void CopyColumn(const arrow::Array& column, Index first_row, Index width, float* out,
                Index stride) {
  const bool plain = column.null_count() == 0 && arrow::is_numeric(column.type_id());
  if (plain) {
    CopyAsFloats(ElementTypeOf(*column.type()), BytesAt(column, 0), column.length(), out, stride);
  }
  for (Index i = 0; i < column.length(); ++i, out += stride) {
    if (!plain) {
      const Run run = ValuesOf(column, i, first_row);
      if (run.end - run.begin != width) {
        Fail(Reason::kInvalidData, "row ", first_row + i, " (counting from 0) has ",
             Counted(run.end - run.begin, "value"), " where row 0 has ", width,
             "; pad or pool the lists to one length, or name other --columns");
      }
      CopyRun(run, out);
    }
    if (!std::all_of(out, out + width, [](float x) { return std::isfinite(x); })) {
      FailAt(first_row + i, "has a value that is NaN, infinite or too large for float32");
    }
  }
}

void AddLabels(const arrow::Array& column, LabelCollector& labels) {
  for (Index i = 0; i < column.length(); ++i) labels.Add(LabelAt(column, i, labels.size()));
}

void AddValues(const arrow::Array& column, AttributeCollector& attribute) {
  for (Index i = 0; i < column.length(); ++i) AddValue(column, i, attribute);
}

}  // namespace varibatch::io
