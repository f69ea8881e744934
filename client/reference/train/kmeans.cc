#include "client/reference/train/kmeans.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/io/npy.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch::train {

KMeans::KMeans(const Task& task, Index clusters, Random random)
    : task_(task), point_(task.train->source_columns()) {
  RequireRange("--clusters", clusters, 1, task.train->rows());
  parameters_ = Buffer<float>(clusters, point_.size());
  std::vector<Index> rows(clusters);
  Permutation(task.train->rows(), random).Fill(0, rows);
  task.standardizer.Gather(*task.train, rows, parameters_.data());
}

KMeans::Nearest KMeans::NearestCenter(const Dataset& data, Index row) {
  task_.standardizer.Gather(data, {&row, 1}, point_.data());
  Nearest nearest{0, INFINITY};
  for (Index offset = 0; offset < parameters_.size(); offset += point_.size()) {
    const float squared = SquaredDistance(point_.data(), &parameters_[offset], point_.size());
    if (squared < nearest.squared_distance) nearest = {offset, squared};
  }
  return nearest;
}

void KMeans::Gradient(Batch batch, std::span<float> gradient) {
  std::ranges::fill(gradient, 0);
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    const Index offset = NearestCenter(*task_.train, batch.rows[i]).offset;
    const float weight = batch.weights[i] / static_cast<float>(batch.rows.size());
    AddScaled(&parameters_[offset], weight, point_.size(), &gradient[offset]);
    AddScaled(point_.data(), -weight, point_.size(), &gradient[offset]);
  }
}

double KMeans::LossOn(const Dataset& data) {
  const std::vector<Index> rows = SomeRows(data, 100'000);
  double sum = 0;
  for (const Index row : rows) sum += NearestCenter(data, row).squared_distance;
  return sum / static_cast<double>(rows.size()) / Standardizer::kMeanSquaredNorm;
}

Metrics KMeans::Evaluate() {
  Metrics metrics = {{"train_loss", LossOn(*task_.train)}};
  if (task_.test != nullptr) metrics["test_loss"] = LossOn(*task_.test);
  return metrics;
}

void KMeans::Save(const std::filesystem::path& folder) const {
  const Index columns = point_.size();
  auto centers = Buffer<float>::CopyOf(parameters_);
  for (Index i = 0; i < centers.size(); ++i) {
    centers[i] =
        (centers[i] + task_.standardizer.shift()[i % columns]) / task_.standardizer.scale();
  }
  WriteNpy<float>(folder / "centers.npy", centers, {centers.size() / columns, columns});
}

}  // namespace varibatch::train
