#include "core/curriculum/process.h"

#include <algorithm>

#include "core/kernel/linear_algebra.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr Index kPromptsInBlock = 128;
// Keeps the inducing prompts' kernel positive definite, whatever its rounding and their copies.
constexpr double kJitter = 1e-4;
// A fit takes longer than drawing a small batch, and so few groups hardly change it.
constexpr Index kGroupsBetweenFits = 128;

// Of the pairs that differ. 0 if there are none.
double MedianSquaredDistance(const Sketch& sketch, std::span<const Index> rows) {
  std::vector<float> distances;
  Sketch::Room first;
  Sketch::Room second;
  for (size_t i = 0; i < rows.size(); ++i) {
    const float* a = sketch.Row(rows[i], first);
    for (const Index other : rows.first(i)) {
      const float squared = SquaredDistance(a, sketch.Row(other, second), sketch.dimensions());
      if (squared > 1e-20F) distances.push_back(squared);
    }
  }
  if (distances.empty()) return 0;
  const auto middle = distances.begin() + std::ssize(distances) / 2;
  std::ranges::nth_element(distances, middle);
  return *middle;
}

}  // namespace

GaussianProcess::GaussianProcess(const CurriculumPlan& plan) : sketch_(plan.sketch) {
  if (!sketch_) return;
  // Evenly spaced along the order, so that they reach every region.
  const Buffer<Index>& order = plan.order->rows;
  std::vector<Index> rows(kInducing);
  for (Index i = 0; i < kInducing; ++i) rows[i] = order[(2 * i + 1) * order.size() / 2 / kInducing];
  const double median = MedianSquaredDistance(*sketch_, rows);
  if (median == 0) return;
  Inducing inducing{Gather(rows), {true, 2 / median, 1, 1}, {}};
  Points<double> exact(kInducing, sketch_->dimensions());
  Sketch::Room room;
  for (Index i = 0; i < kInducing; ++i) exact.Set(i, sketch_->Row(rows[i], room), 0);
  const Buffer<double> kernel = KernelMatrix(inducing.form, exact);
  inducing.kernel.assign(kernel.begin(), kernel.end());
  for (Index i = 0; i < kInducing; ++i) inducing.kernel[i * (kInducing + 1)] += kJitter;
  inducing_ = std::make_shared<const Inducing>(std::move(inducing));
  sums_.resize((kInducing + 2) * kInducing);
  weights_.resize(2 * kNoises.size() * kInducing);
}

// What the sketch leaves out would only scale each prompt's kernel values.
Points<float> GaussianProcess::Gather(std::span<const Index> rows) const {
  for (const Index row : rows) sketch_->PrefetchRow(row);
  Points<float> points(std::ssize(rows), sketch_->dimensions());
  Sketch::Room room;
  for (Index i = 0; i < points.count(); ++i) points.Set(i, sketch_->Row(rows[i], room), 0);
  return points;
}

template <typename Visit>
void GaussianProcess::ForEachBlock(std::span<const Index> rows, const Visit& visit) const {
  Buffer<float> values(kPromptsInBlock, kInducing);
  for (Index first = 0; first < std::ssize(rows); first += kPromptsInBlock) {
    const Index count = std::min(kPromptsInBlock, std::ssize(rows) - first);
    const Points<float> points = Gather(rows.subspan(first, count));
    KernelRows(inducing_->form, PointRange(points), PointRange(inducing_->points), values.data());
    visit(first, count, values.data());
  }
}

std::vector<GaussianProcess::Prediction> GaussianProcess::Predict(
    std::span<const Index> rows) const {
  std::vector<Prediction> predictions(rows.size());
  if (!inducing_) return predictions;
  ForEachBlock(rows, [&](Index first, Index count, const float* values) {
    for (Index i = 0; i < count; ++i, values += kInducing) {
      const float* weights = weights_.data();
      for (Scores& scores : predictions[first + i]) {
        scores = {Dot(values, weights, kInducing), Dot(values, weights + kInducing, kInducing)};
        weights += 2 * kInducing;
      }
    }
  });
  return predictions;
}

void GaussianProcess::Observe(std::span<const Index> rows, std::span<const Scores> scores,
                              double kept) {
  if (!inducing_) return;
  for (double& sum : sums_) sum *= kept;
  constexpr Index kBand = Panels<double>::kWidth;
  std::vector<double> band(kBand * kInducing);
  ForEachBlock(rows, [&](Index first, Index count, const float* values) {
    // In doubles, since K'K squares the kernel's condition.
    const Panels<double> columns(kInducing, count, Strided<float>{values, 1, kInducing});
    const auto add = [&](Strided<double> left, Index top, Index height, Index width) {
      Products(left, height, columns, {0, width, count}, band.data(), kInducing);
      for (Index i = 0; i < height * kInducing; i += kInducing) {
        for (Index j = 0; j < width; ++j) sums_[top * kInducing + i + j] += band[i + j];
      }
    };
    for (Index top = 0; top < kInducing; top += kBand) {
      add(columns.From(top), top, kBand, top + kBand);
    }
    std::vector<double> targets;
    for (const Scores& each : scores.subspan(first, count)) {
      targets.insert(targets.end(), {each.spread, each.mean});
    }
    add({targets.data(), 1, 2}, kInducing, 2, kInducing);
  });
  observed_ += std::ssize(rows);
  if (observed_ < next_fit_) return;
  next_fit_ = observed_ + std::min(kGroupsBetweenFits, observed_ / 4);
  Fit();
}

void GaussianProcess::Fit() {
  constexpr Index kCells = kInducing * kInducing;
  std::vector<double> matrix(kCells);
  for (auto weights = weights_.begin(); const double noise : kNoises) {
    for (Index i = 0; i < kCells; ++i) matrix[i] = sums_[i] + noise * inducing_->kernel[i];
    std::vector<double> solutions(sums_.begin() + kCells, sums_.end());
    SolvePositive(kInducing, matrix.data(), solutions);
    weights = std::ranges::transform(solutions, weights, [](double x) {
                return static_cast<float>(x);
              }).out;
  }
}

}  // namespace varibatch
