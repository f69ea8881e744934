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

// Adds the parts side by side. A lone one is not copied.
void AddFeatures(std::vector<Matrix> parts, Table& table) {
  if (parts.size() == 1) return table.dense.Append(std::move(parts[0]));
  const std::vector<std::string>& names = table.column_names;
  Index columns = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].rows != parts[0].rows) {
      Fail(Reason::kInvalidData, "array ", Quoted(names[i]), " has ", parts[i].rows, " rows and ",
           Quoted(names[0]), " has ", parts[0].rows, "; name the features with --columns");
    }
    columns += parts[i].columns;
  }
  float* out = table.dense.Append(parts[0].rows, columns);
  for (Index row = 0; row < parts[0].rows; ++row) {
    for (const Matrix& part : parts) {
      part.Read(row * part.columns, part.columns, std::exchange(out, out + part.columns));
    }
  }
}

}  // namespace

void ReadLoneArray(const ArrayView& array, Table& table) {
  const bool whole = !table.options.chooses_columns();
  if (whole && table.labels_for) return AddVector(array, table.labels);
  Matrix all = ToMatrix(array);
  if (whole) return table.dense.Append(std::move(all));
  all = std::move(all).AsFloats();
  if (array.shape.size() != 2) {
    Fail(Reason::kInvalidData, "has ", Counted(std::ssize(array.shape), "dimension"),
         ", so it has no columns to choose; save a matrix, or leave out the column options");
  }
  const Choice choice = ChooseColumns(
      PositionsAsNames(all.columns), [](Index) { return ColumnKind::kNumbers; }, table);
  // Whoever saves a matrix says that it is the features.
  table.numbers_unasked = false;
  for (const auto& [column, values] : choice.values) AddValues(array, column, *values);
  if (choice.features.empty()) return;
  float* out = table.dense.Append(all.rows, std::ssize(choice.features));
  for (Index row = 0; row < all.rows; ++row) {
    for (const Index column : choice.features) *out++ = all.Row(row)[column];
  }
}

void ReadNamedArrays(std::span<const std::string> names, OpenArray open, Table& table) {
  std::map<Index, ArrayView> opened;
  const auto with_array = [&](Index i, const auto& use) {
    return Blaming("array " + Quoted(names[i]), [&] {
      if (!opened.contains(i)) opened.emplace(i, open(i));
      return use(opened.at(i));
    });
  };
  const Choice choice =
      ChooseColumns(names, [&](Index i) { return with_array(i, KindOfArray); }, table);
  std::vector<Matrix> parts;
  parts.reserve(choice.features.size());
  for (const Index i : choice.features) parts.push_back(with_array(i, ToMatrix));
  if (!parts.empty()) AddFeatures(std::move(parts), table);
  for (const auto& [column, values] : choice.values) {
    with_array(column, [&](const ArrayView& array) {
      AddVector(array, *values);
      const Index rows =
          choice.features.empty() ? choice.values[0].second->size() : table.dense.rows();
      if (values->size() == rows) return;
      Fail(Reason::kInvalidData, "has the shape (", absl::StrJoin(array.shape, ", "),
           "); give one value for each row");
    });
  }
}

}  // namespace varibatch::io
