#include "client/reference/train/rows.h"

#include <algorithm>
#include <cmath>

#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch::train {
namespace {

SparseMatrix RowsOf(const SparseMatrix& all, std::span<const Index> rows) {
  Index entries = 0;
  for (const Index row : rows) entries += all.starts[row + 1] - all.starts[row];
  SparseMatrix some = SparseMatrix::Allocate(std::ssize(rows), all.columns, entries);
  for (Index i = 0; i < some.rows; ++i) {
    const Index first = all.starts[rows[i]];
    const Index count = all.starts[rows[i] + 1] - first;
    std::copy_n(all.entry_columns.data() + first, count,
                some.entry_columns.data() + some.starts[i]);
    std::copy_n(all.values.data() + first, count, some.values.data() + some.starts[i]);
    some.starts[i + 1] = some.starts[i] + count;
  }
  return some;
}

Matrix RowsOf(const Matrix& all, std::span<const Index> rows) {
  if (all.columns == 0) return {std::ssize(rows), 0, {}};
  Matrix some = Matrix::Zeros(std::ssize(rows), all.columns);
  for (Index i = 0; i < some.rows; ++i) std::ranges::copy(all.Row(rows[i]), some.Row(i).begin());
  return some;
}

template <typename T>
std::vector<T> ValuesOf(const Attribute& all, const Buffer<T>& values,
                        std::span<const Index> rows) {
  std::vector<T> some(rows.size());
  std::ranges::transform(rows, some.begin(), [&](Index row) { return values[all.codes[row]]; });
  return some;
}

Attribute RowsOf(const Attribute& all, std::span<const Index> rows) {
  if (all.type == AttributeType::kInteger) {
    return Attribute::OfIntegers(all.name, ValuesOf(all, all.integers, rows));
  }
  if (all.type == AttributeType::kReal) {
    return Attribute::OfReals(all.name, ValuesOf(all, all.reals, rows));
  }
  std::vector<std::string_view> texts;
  Index start = 0;
  for (const Index end : all.text_ends) {
    texts.emplace_back(all.text.data() + start, all.text.data() + end);
    start = end;
  }
  return Attribute::OfTexts(all.name, ValuesOf(all, Iota(all.value_count()), rows), texts);
}

}  // namespace

void ReadNonzeros(const Dataset& data, Index row, std::vector<Entry>& entries) {
  entries.clear();
  if (const SparseMatrix& sparse = data.sparse; !sparse.empty()) {
    for (Index at = sparse.starts[row]; at < sparse.starts[row + 1]; ++at) {
      entries.push_back({sparse.entry_columns[at], sparse.values[at]});
    }
    return;
  }
  const std::span<const float> values = data.features.Row(row);
  for (Index column = 0; column < data.source_columns(); ++column) {
    if (values[column] != 0) entries.push_back({column, values[column]});
  }
}

std::shared_ptr<const Dataset> SelectRows(const Dataset& data, std::span<const Index> rows) {
  std::vector<int64_t> classes(rows.size());
  std::ranges::transform(rows, classes.begin(), [&](Index row) { return data.ClassOf(row); });
  Labels labels = data.labels.empty() ? Labels() : Labels::From(classes, data.labels.names);
  std::vector<Attribute> attributes;
  attributes.reserve(data.attributes.size());
  for (const Attribute& attribute : data.attributes) attributes.push_back(RowsOf(attribute, rows));
  if (data.sparse.empty()) {
    return Dataset::Create(RowsOf(data.features, rows), std::move(labels), 0,
                           std::move(attributes));
  }
  return Dataset::FromSparse(RowsOf(data.sparse, rows), std::move(labels), /*keep_sparse=*/true,
                             std::move(attributes));
}

std::vector<Index> SomeRows(const Dataset& data, Index most) {
  std::vector<Index> rows(std::min(most, data.rows()));
  Permutation(data.rows(), Random(0)).Fill(0, rows);
  std::ranges::sort(rows);
  return rows;
}

Standardizer::Standardizer(const Dataset& data, bool center) : centers_(center) {
  std::vector<double> sums(data.source_columns());
  std::vector<double> squares(data.source_columns());
  std::vector<Entry> entries;
  const std::vector<Index> rows = SomeRows(data, 10'000);
  for (const Index row : rows) {
    ReadNonzeros(data, row, entries);
    for (const auto [column, value] : entries) {
      if (center) sums[column] += value;
      squares[column] += static_cast<double>(value) * value;
    }
  }
  const auto count = static_cast<double>(rows.size());
  double variance = 0;
  for (Index j = 0; j < data.source_columns(); ++j) {
    variance += (squares[j] - sums[j] * sums[j] / count) / count;
  }
  if (variance > 0) scale_ = static_cast<float>(std::sqrt(kMeanSquaredNorm / variance));
  for (const double sum : sums) shift_.push_back(static_cast<float>(sum / count * scale_));
}

void Standardizer::Gather(const Dataset& data, std::span<const Index> rows, float* out) const {
  for (const Index row : rows) {
    if (const SparseMatrix& sparse = data.sparse; !sparse.empty()) {
      std::ranges::transform(shift_, out, std::negate());
      for (Index at = sparse.starts[row]; at < sparse.starts[row + 1]; ++at) {
        out[sparse.entry_columns[at]] += sparse.values[at] * scale_;
      }
    } else {
      Standardize(data.features.Row(row).data(), scale_, shift_.data(), 1, data.columns(), out);
    }
    out += data.source_columns();
  }
}

void Standardizer::FoldInto(std::span<float> weights, std::span<float> bias) const {
  for (size_t j = 0; j < bias.size(); ++j) {
    bias[j] -= Dot(&weights[j * shift_.size()], shift_.data(), std::ssize(shift_));
  }
  for (float& weight : weights) weight *= scale_;
}

}  // namespace varibatch::train
