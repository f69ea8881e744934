#include "client/reference/train/served_rows.h"

#include <algorithm>

namespace varibatch::train {

v1::StreamBatchesRequest ServedRows::Request(const v1::SamplerSpec& spec) const {
  v1::StreamBatchesRequest request;
  request.set_dataset(dataset);
  *request.mutable_spec() = spec;
  if (numbers.empty()) return request;
  v1::RowSubset& subset = *request.mutable_spec()->mutable_rows();
  subset.set_mask_rows(dataset_rows);
  std::string& mask = *subset.mutable_mask();
  mask.assign(CeilDiv(dataset_rows, 8), 0);
  for (const Index row : numbers) mask[row / 8] = static_cast<char>(mask[row / 8] | 1 << row % 8);
  return request;
}

v1::Batch ServedRows::Renumbered(v1::Batch batch) const {
  if (numbers.empty()) return batch;
  const auto renumber = [&](v1::Batch& rows) {
    for (Index& row : *rows.mutable_indices()) {
      row = std::ranges::lower_bound(numbers, row) - numbers.begin();
    }
  };
  renumber(batch);
  std::ranges::for_each(*batch.mutable_parts(), renumber);
  return batch;
}

Matrix ServedRows::Spread(Matrix rows) const {
  if (numbers.empty()) return rows;
  Matrix all = Matrix::Zeros(dataset_rows, rows.columns);
  for (Index i = 0; i < rows.rows; ++i) std::ranges::copy(rows.Row(i), all.Row(numbers[i]).begin());
  return all;
}

}  // namespace varibatch::train
