#include "core/kernel/embedding.h"

#include <array>
#include <cmath>
#include <numeric>
#include <optional>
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

// A power of two, which adds no rounding error.
double ScaleFor(double total_squares, Index rows) {
  if (total_squares <= 0) return 1;
  return std::ldexp(1.0, -std::ilogb(std::sqrt(total_squares / rows)) - 1);
}

// Each column's sum, and the sum of all squares.
struct Moments {
  Moments(const Matrix& features, Computation& computation) : rows(features.rows) {
    const Index columns = features.columns;
    const Index part = CeilDiv(rows, kParts);
    Buffer<double> parts(kParts, columns);
    std::array<double, kParts> part_squares{};
    computation.ParallelFor("centring", rows, part, [&](Index first, Index last) {
      double* sum = &parts[first / part * columns];
      double total = 0;
      std::vector<float> room(columns);
      for (Index row = first; row < last; ++row) {
        const float* x = features.Row(row, room.data()).data();
        double squared = 0;
#pragma omp simd reduction(+ : squared)
        for (Index t = 0; t < columns; ++t) {
          sum[t] += x[t];
          squared += double{x[t]} * x[t];
        }
        total += squared;
      }
      part_squares[first / part] = total;
    });
    for (Index i = columns; i < parts.size(); ++i) parts[i % columns] += parts[i];
    sums = Buffer<double>::CopyOf(parts.Slice(0, columns));
    squares = std::accumulate(part_squares.begin(), part_squares.end(), 0.0);
  }

  // What measuring the shifted rows would give, unless rounding leaves that in doubt. It saves a
  // pass over a file that may be larger than memory.
  std::optional<double> ScaleAbout(const Buffer<float>& shift) const {
    double total = squares;
    for (Index t = 0; t < sums.size(); ++t) {
      total -= shift[t] * (2 * sums[t] - rows * double{shift[t]});
    }
    // Subtracting in float32 errs by 1.2e-7 of the squares, and adding up a part by at most 1.5e-8.
    const double doubt = 1e-6 * squares;
    const double scale = ScaleFor(total + doubt, rows);
    if (total > doubt && ScaleFor(total - doubt, rows) == scale) return scale;
    return std::nullopt;
  }

  Index rows;
  Buffer<double> sums;
  double squares = 0;
};

}  // namespace

Embedding::Embedding(std::shared_ptr<const Dataset> dataset, bool center, bool normalize,
                     Computation& computation)
    : dataset_(std::move(dataset)),
      normalize_(normalize),
      form_(absl::StrCat("/", ArithmeticName(), center ? "/centred" : "/raw",
                         normalize ? "-unit" : "")),
      transform_(computation.Share({id()}, [&] { return Measure(center, computation); })) {}

Embedding::Transform Embedding::Measure(bool center, Computation& computation) const {
  dataset_->RequireFeatures();
  const Matrix& features = dataset_->features;
  const Index columns = features.columns;
  const Index part = CeilDiv(rows(), kParts);
  Transform transform;
  transform.shift = Buffer<float>(columns);
  if (center) {
    const Moments moments(features, computation);
    const auto huge = [&](double sum) { return std::abs(sum / rows()) > 1e30; };
    if (std::ranges::any_of(moments.sums, huge)) transform.gain = 0.25;
    for (Index t = 0; t < columns; ++t) {
      transform.shift[t] = static_cast<float>(moments.sums[t] / rows()) * transform.gain;
    }
    const std::optional<double> scale = moments.ScaleAbout(transform.shift);
    if (scale && transform.gain == 1 && !normalize_) {
      transform.scale = *scale;
      return transform;
    }
  }

  if (normalize_) transform.row_scales = Buffer<double>(rows());
  std::array<double, kParts> totals{};
  computation.ParallelFor("measuring rows", rows(), part, [&](Index first, Index last) {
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
  transform.scale = ScaleFor(std::accumulate(totals.begin(), totals.end(), 0.0), rows());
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
