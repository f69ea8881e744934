#include "core/kernel/embedding.h"

#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Sums are kept for each part and added in order, so they do not depend on the thread count.
constexpr Index kParts = 16;

// In doubles, where no square of a float overflows or vanishes.
double SquaredLength(std::span<const float> x, float gain, const float* shift) {
  std::array<double, 4> sums{};
  size_t t = 0;
  for (; t + sums.size() <= x.size(); t += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane) {
      const double value = x[t + lane] * gain - shift[t + lane];
      sums[lane] += value * value;
    }
  }
  for (; t < x.size(); ++t) {
    const double value = x[t] * gain - shift[t];
    sums[0] += value * value;
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

double InverseLength(double squared) { return squared > 0 ? 1 / std::sqrt(squared) : 0; }

}  // namespace

Embedding::Embedding(std::shared_ptr<const Dataset> dataset, bool center, bool normalize, Job& job)
    : dataset_(std::move(dataset)),
      normalize_(normalize),
      form_(absl::StrCat("/", ArithmeticName(), center ? "/centred" : "/raw",
                         normalize ? "-unit" : "")),
      transform_(job.Share(key(), [&] { return Measure(center, job); })) {}

Embedding::Transform Embedding::Measure(bool center, Job& job) const {
  dataset_->RequireFeatures();
  const Matrix& features = dataset_->features;
  const Index columns = features.columns;
  const Index part = CeilDiv(rows(), kParts);
  Transform transform;
  transform.shift = Buffer<float>(columns);
  if (center) {
    Buffer<double> sums(kParts, columns);
    job.ParallelFor("centring", rows(), part, [&](Index first, Index last) {
      double* sum = &sums[first / part * columns];
      std::vector<float> room(columns);
      for (Index row = first; row < last; ++row) {
        const float* x = features.Row(row, room.data()).data();
#pragma omp simd
        for (Index t = 0; t < columns; ++t) sum[t] += x[t];
      }
    });
    for (Index i = columns; i < sums.size(); ++i) sums[i % columns] += sums[i];
    const auto huge = [&](double sum) { return std::abs(sum / rows()) > 1e30; };
    if (std::ranges::any_of(sums.Slice(0, columns), huge)) transform.gain = 0.25;
    for (Index t = 0; t < columns; ++t) {
      transform.shift[t] = static_cast<float>(sums[t] / rows()) * transform.gain;
    }
  }

  if (normalize_) transform.row_scales = Buffer<double>(rows());
  std::array<double, kParts> totals{};
  job.ParallelFor("measuring rows", rows(), part, [&](Index first, Index last) {
    double total = 0;
    std::vector<float> room(columns);
    for (Index row = first; row < last; ++row) {
      const double squared =
          SquaredLength(features.Row(row, room.data()), transform.gain, transform.shift.data());
      total += squared;
      if (normalize_) transform.row_scales[row] = InverseLength(squared);
    }
    totals[first / part] = total;
  });
  transform.has_zero_rows = std::ranges::count(transform.row_scales, 0.0) > 0;
  const double total = std::accumulate(totals.begin(), totals.end(), 0.0);
  // A power of two, which adds no rounding error.
  if (total > 0) transform.scale = std::ldexp(1.0, -std::ilogb(std::sqrt(total / rows())) - 1);
  return transform;
}

void Embedding::Apply(std::span<const float> x, double scale, float* out) const {
  const Transform& transform = *transform_;
  if (scale > 1e-30 && scale < 1e30) {
    Standardize(x.data(), transform.gain, transform.shift.data(), static_cast<float>(scale),
                std::ssize(x), out);
  } else {
    for (Index t = 0; t < std::ssize(x); ++t) {
      out[t] = static_cast<float>((x[t] * transform.gain - transform.shift[t]) * scale);
    }
  }
  if (transform.has_zero_rows) out[x.size()] = scale == 0 ? 1 : 0;
}

void Embedding::Get(Index row, float* out) const {
  Apply(dataset_->features.Row(row, out),
        normalize_ ? transform_->row_scales[row] : transform_->scale, out);
}

void Embedding::GetPoint(std::span<const float> point, float* out) const {
  const double squared = SquaredLength(point, transform_->gain, transform_->shift.data());
  Apply(point, normalize_ ? InverseLength(squared) : transform_->scale, out);
}

}  // namespace varibatch
