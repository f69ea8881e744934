#include "core/io/arrays/named_arrays.h"

#include <map>

#include "absl/strings/str_join.h"
#include "core/io/columns.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

ColumnKind KindOfArray(const ArrayView& array) {
  if (IsText(array.type)) return ColumnKind::kText;
  if (array.data.empty()) return ColumnKind::kEmpty;
  if (array.shape.empty()) return ColumnKind::kOther;
  return array.shape.size() == 1 ? ColumnKind::kNumbers : ColumnKind::kVectors;
}

Labels LabelsInColumn(const ArrayView& array, Index column) {
  const Index rows = array.shape[0];
  Buffer<int64_t> codes(rows);
  for (Index row = 0; row < rows; ++row) {
    const Index at = array.fortran_order ? (column * rows) + row : (row * array.shape[1]) + column;
    codes[row] = WholeLabel(NumberAt(array.type, array.data.data(), at), row);
  }
  return Labels::From(codes);
}

// A vector is its own column 0.
void AddColumn(const ArrayView& array, Index column, AttributeCollector& attribute) {
  const Index rows = array.shape[0];
  const ElementKind kind = array.type.kind;
  for (Index row = 0; row < rows; ++row) {
    const Index at =
        array.fortran_order ? (column * rows) + row : (row * (ElementCount(array) / rows)) + column;
    if (IsText(array.type)) {
      attribute.AddText(TextAt(array, at));
    } else if (kind == ElementKind::kSigned || kind == ElementKind::kUnsigned) {
      attribute.AddInteger(NumberAt(array.type, array.data.data(), at));
    } else {
      attribute.AddReal(static_cast<double>(NumberAt(array.type, array.data.data(), at)));
    }
  }
}

// `rows` is 0 if nothing before it has given their number.
void AddVector(const ArrayView& array, Index rows, AttributeCollector& attribute) {
  if (array.shape.empty() || array.data.empty() || array.shape[0] != ElementCount(array) ||
      (rows > 0 && array.shape[0] != rows)) {
    Fail(Reason::kInvalidData, "has the shape (", absl::StrJoin(array.shape, ", "),
         "); give an attribute one value for each row");
  }
  AddColumn(array, 0, attribute);
}

Table ReadSomeColumns(const OwnedArray& array, const Request& request) {
  const Matrix all = ToMatrix(array.view, array.owner);
  if (array.view.shape.size() != 2) {
    Fail(Reason::kInvalidData, "has ", Counted(std::ssize(array.view.shape), "dimension"),
         ", so it has no columns to choose; save a matrix, or leave out the column options");
  }
  Table table;
  const Choice choice = ChooseColumns(
      PositionsAsNames(all.columns), [](Index) { return ColumnKind::kNumbers; }, request, table);
  if (choice.label) table.labels = LabelsInColumn(array.view, *choice.label);
  for (size_t i = 0; i < choice.attributes.size(); ++i) {
    AddColumn(array.view, choice.attributes[i], table.attributes[i]);
  }
  if (choice.features.empty()) return table;
  float* out = table.dense.Append(all.rows, std::ssize(choice.features));
  for (Index row = 0; row < all.rows; ++row) {
    for (const Index column : choice.features) *out++ = all.Row(row)[column];
  }
  return table;
}

Matrix SideBySide(std::vector<Matrix> parts, std::span<const std::string> names) {
  if (parts.size() == 1) return std::move(parts[0]);
  Index columns = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].rows != parts[0].rows) {
      Fail(Reason::kInvalidData, "array ", Quoted(names[i]), " has ", parts[i].rows, " rows and ",
           Quoted(names[0]), " has ", parts[0].rows, "; name the features with --columns");
    }
    columns += parts[i].columns;
  }
  Matrix all = Matrix::Zeros(parts[0].rows, columns);
  float* out = all.values.data();
  for (Index row = 0; row < all.rows; ++row) {
    for (const Matrix& part : parts) out = std::ranges::copy(part.Row(row), out).out;
  }
  return all;
}

}  // namespace

Table ReadLoneArray(const OwnedArray& array, const Request& request) {
  if (request.options.chooses_columns()) return ReadSomeColumns(array, request);
  Table table;
  if (request.labels_for) {
    table.labels = ToLabels(array.view);
  } else {
    table.dense.Append(ToMatrix(array.view, array.owner));
  }
  return table;
}

Table ReadNamedArrays(std::span<const std::string> names,
                      const std::function<OwnedArray(Index)>& open, const Request& request) {
  if (names.empty()) Fail(Reason::kInvalidData, "holds no arrays; save the data again");
  std::map<Index, OwnedArray> opened;
  const auto with_array = [&](Index i, const auto& use) {
    return Blaming("array " + Quoted(names[i]), [&] {
      if (!opened.contains(i)) opened.emplace(i, open(i));
      return use(opened.at(i));
    });
  };
  const auto kind_of = [&](Index i) {
    return with_array(i, [](const OwnedArray& array) { return KindOfArray(array.view); });
  };
  Table table;
  const Choice choice = ChooseColumns(names, kind_of, request, table);
  if (choice.label) {
    table.labels =
        with_array(*choice.label, [](const OwnedArray& array) { return ToLabels(array.view); });
  }
  std::vector<Matrix> parts;
  parts.reserve(choice.features.size());
  for (const Index i : choice.features) {
    parts.push_back(
        with_array(i, [](const OwnedArray& array) { return ToMatrix(array.view, array.owner); }));
  }
  if (!parts.empty()) table.dense.Append(SideBySide(std::move(parts), table.column_names));
  for (size_t i = 0; i < choice.attributes.size(); ++i) {
    const Index rows = std::max(table.rows(), table.labels.classes.size());
    with_array(choice.attributes[i],
               [&](const OwnedArray& array) { AddVector(array.view, rows, table.attributes[i]); });
  }
  return table;
}

}  // namespace varibatch::io
