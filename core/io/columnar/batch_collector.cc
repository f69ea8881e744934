#include "core/io/columnar/batch_collector.h"

#include <arrow/array/array_base.h>
#include <arrow/util/key_value_metadata.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>
#include <set>

#include "core/data/sparse_projection.h"
#include "core/io/columnar/arrow_column.h"
#include "core/io/non_features.h"
#include "core/io/text/vector_text.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// The columns in which pandas stored a data frame's index.
nlohmann::json PandasIndex(const arrow::Schema& schema) {
  if (schema.metadata() == nullptr) return {};
  auto frame = nlohmann::json::parse(schema.metadata()->Get("pandas").ValueOr(""), nullptr,
                                     /*allow_exceptions=*/false);
  return frame.is_object() ? std::move(frame["index_columns"]) : nlohmann::json();
}

}  // namespace

BatchCollector::BatchCollector(const arrow::Schema& schema, Columns first_rows, Table& table)
    : fields_(schema.fields()), table_(table) {
  const std::vector<std::string> names = schema.field_names();
  const nlohmann::json index = PandasIndex(schema);
  const auto kind_of = [&](Index i) {
    if (IsRowIndexName(names[i]) || std::count(index.begin(), index.end(), names[i]) > 0)
      return ColumnKind::kRowIndex;
    return KindOf(*fields_[i], [&] { return first_rows(static_cast<int>(i)); });
  };
  choice_ = ChooseColumns(names, kind_of, table);
  widths_.resize(choice_.features.size());
}

std::vector<int> BatchCollector::wanted() const {
  std::set<int> wanted(choice_.features.begin(), choice_.features.end());
  for (const auto& [column, values] : choice_.values) wanted.insert(static_cast<int>(column));
  return {wanted.begin(), wanted.end()};
}

template <typename Visit>
void BatchCollector::ForRows(Index column, Index count, const Visit& visit) const {
  for (Index row = 0; row < count; ++row) {
    try {
      visit(row);
    } catch (const Error& error) {
      Fail(error.reason(), "column ", Quoted(fields_[column]->name()), ": row ", rows_ + row,
           " (counting from 0) ", error.what());
    }
  }
}

// Spark's long vectors stay sparse if the first one is.
bool BatchCollector::AddIfSparse(Index column, const arrow::Array& vectors) {
  bool sparse = table_.sparse.rows > 0;
  ForRows(column, table_.rows() == 0 && SparkVector::IsType(*vectors.type()) ? 1 : 0,
          [&](Index row) {
            const SparkVector first(vectors, row);
            sparse = first.sparse && first.size > kProjectedColumns;
          });
  ForRows(column, sparse ? vectors.length() : 0, [&](Index row) {
    const SparkVector vector(vectors, row);
    const Index at = table_.sparse.Append(1, vector.size);
    for (size_t i = 0; i < vector.values.size(); ++i) {
      table_.sparse.Add(at, static_cast<Index>(vector.indices[i]), vector.values[i]);
    }
  });
  return sparse;
}

void BatchCollector::AddFeatures(Columns columns, Index count, Index expected) {
  arrow::ArrayVector arrays;
  for (const Index column : choice_.features) arrays.push_back(columns(static_cast<int>(column)));
  if (arrays.size() == 1 && AddIfSparse(choice_.features[0], *arrays[0])) return;
  std::vector<float> values;
  const auto read = [&](size_t i, Index row) {
    values.clear();
    AppendNumbers(*arrays[i], row, row + 1, values);
    CheckVector(values, widths_[i]);
  };
  for (size_t i = 0; i < arrays.size() && rows_ == 0; ++i) {
    ForRows(choice_.features[i], 1, [&](Index row) { read(i, row); });
  }
  const Index stride = std::reduce(widths_.begin(), widths_.end());
  float* out = table_.dense.Append(count, stride, table_.dense.rows() - rows_ + expected);
  for (size_t i = 0; i < arrays.size(); out += widths_[i++]) {
    const auto is_finite = [&](Index row) { return std::isfinite(out[row * stride]); };
    if (widths_[i] == 1 && CopyPlainNumbers(*arrays[i], 0, count, out, stride) &&
        std::ranges::all_of(std::views::iota(Index{0}, count), is_finite))
      continue;
    ForRows(choice_.features[i], count, [&](Index row) {
      read(i, row);
      std::ranges::copy(values, out + (row * stride));
    });
  }
}

void BatchCollector::Add(Columns columns, Index count, Index expected) {
  if (count == 0) return;
  if (!choice_.features.empty())
    AddFeatures(columns, count, std::min<Index>(expected, INT64_MAX / 2));
  for (const auto& [column, values] : choice_.values) {
    Blaming("column " + Quoted(fields_[column]->name()),
            [&] { AddValues(*fields_[column], *columns(static_cast<int>(column)), *values); });
  }
  rows_ += count;
}

}  // namespace varibatch::io
