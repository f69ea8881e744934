#include "client/train/rows.h"

#include <algorithm>
#include <cmath>

#include "core/base/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch::train {

void ReadNonzeros(const Dataset& data, Index row, std::vector<Entry>& entries) {
  entries.clear();
  const std::span<const float> values = data.features.Row(row);
  for (Index column = 0; column < data.columns(); ++column) {
    if (values[column] != 0) entries.push_back({column, values[column]});
  }
}

std::shared_ptr<const Dataset> SelectRows(const Dataset& data, std::span<const Index> rows) {
  Matrix features = Matrix::Zeros(std::ssize(rows), data.columns());
  std::vector<int64_t> classes;
  for (Index i = 0; i < features.rows; ++i) {
    std::ranges::copy(data.features.Row(rows[i]), features.Row(i).begin());
    classes.push_back(data.ClassOf(rows[i]));
  }
  return Dataset::Create(std::move(features),
                         data.labels.empty() ? Labels() : Labels::From(classes, data.labels.names));
}

std::vector<Index> SomeRows(const Dataset& data, Index most) {
  std::vector<Index> rows(std::min(most, data.rows()));
  Permutation(data.rows(), Random(0)).Fill(0, rows);
  std::ranges::sort(rows);
  return rows;
}

Standardizer::Standardizer(const Dataset& data) {
  std::vector<double> sums(data.columns());
  std::vector<double> squares(data.columns());
  std::vector<Entry> entries;
  const std::vector<Index> rows = SomeRows(data, 10'000);
  for (const Index row : rows) {
    ReadNonzeros(data, row, entries);
    for (const auto [column, value] : entries) {
      sums[column] += value;
      squares[column] += static_cast<double>(value) * value;
    }
  }
  const auto count = static_cast<double>(rows.size());
  double variance = 0;
  for (Index j = 0; j < data.columns(); ++j) {
    variance += (squares[j] - sums[j] * sums[j] / count) / count;
  }
  if (variance > 0) scale_ = static_cast<float>(std::sqrt(kMeanSquaredNorm / variance));
  for (const double sum : sums) shift_.push_back(static_cast<float>(sum / count * scale_));
}

void Standardizer::Gather(const Dataset& data, std::span<const Index> rows, float* out) const {
  for (const Index row : rows) {
    Standardize(data.features.Row(row).data(), scale_, shift_.data(), 1, data.columns(), out);
    out += data.columns();
  }
}

}  // namespace varibatch::train
