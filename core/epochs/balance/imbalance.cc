#include "core/epochs/balance/imbalance.h"

#include <cmath>

#include "core/simd/vectors.h"

namespace varibatch {

Imbalance::Terms Imbalance::Terms::Of(GradientModel model, const SamplerSetup& setup) {
  Terms terms{std::move(model)};
  if (const auto& signals = terms.model.signals) {
    float largest = 0;
    for (Index row = 0; row < signals->rows(); ++row) {
      for (const float value : signals->Gradient(row)) largest = std::max(largest, std::abs(value));
    }
    terms.width = signals->width();
    terms.scale = largest > 0 ? 1 / double{largest} : 0;
    return terms;
  }
  // With more classes, each has too few rows to be balanced.
  const Index classes = setup.dataset->labels.class_count();
  if (setup.spec.kernel.label_weight > 0 && classes <= SignalForm::kWidestGradient) {
    terms.classes = setup.dataset.get();
    // The errors that many classes are left with would add up.
    terms.has_total = classes > 12;
    terms.width = std::max<Index>(1, classes) + (terms.has_total ? 1 : 0);
  }
  return terms;
}

Imbalance::Imbalance(const Terms& terms)
    : terms_(terms),
      dimensions_(terms.model.gain > 0 ? terms.model.sketch->dimensions() : 0),
      bias_(static_cast<float>(dimensions_ > 0 ? terms.model.bias / terms.model.gain : 1)),
      sum_(terms.width * (dimensions_ + 1)) {}

void Imbalance::Clear() { std::ranges::fill(sum_, 0); }

void Imbalance::Prefetch(Index row) const {
  if (dimensions_ > 0) terms_.model.sketch->PrefetchRow(row);
  if (terms_.model.signals) __builtin_prefetch(terms_.model.signals->Gradient(row).data());
  if (terms_.classes != nullptr) __builtin_prefetch(&terms_.classes->labels.classes[row]);
}

void Imbalance::Read(Index row, Factors& factors) const {
  const GradientModel& model = terms_.model;
  factors.x = dimensions_ > 0 ? model.sketch->Row(row, factors.room) : nullptr;
  if (!model.signals) {
    factors.count = terms_.has_total ? 2 : 1;
    factors.places[0] = terms_.classes != nullptr ? terms_.classes->ClassOf(row) : 0;
    factors.places[1] = static_cast<int>(terms_.width - 1);
    factors.values[0] = factors.values[1] = 1;
    return;
  }
  const std::span<const float> signal = model.signals->Gradient(row);
  float largest = 0;
  for (const float value : signal) largest = std::max(largest, std::abs(value));
  const double scale = terms_.scale * model.WeightOf(row);
  factors.count = 0;
  if (largest * scale < 1e-8) return;
  // A classifier's r has a few large values, and the rest would only cost time.
  for (int place = 0; place < std::ssize(signal); ++place) {
    factors.places[factors.count] = place;
    factors.values[factors.count] = static_cast<float>(signal[place] * scale);
    factors.count += std::abs(signal[place]) >= largest / 64 ? 1 : 0;
  }
}

void Imbalance::Add(Index ours, Index theirs, float times) {
  Factors factors;
  for (const Index row : {ours, theirs}) {
    Read(row, factors);
    for (int i = 0; i < factors.count; ++i) {
      AddScaled(factors.x, times * factors.values[i], dimensions_,
                &sum_[factors.places[i] * dimensions_]);
      sum_[terms_.width * dimensions_ + factors.places[i]] += times * factors.values[i];
    }
    times = -times;
  }
}

float Imbalance::Along(const Factors& factors) const {
  float along = 0;
  for (int i = 0; i < factors.count; ++i) {
    const Index place = factors.places[i];
    along += factors.values[i] * (Dot(factors.x, &sum_[place * dimensions_], dimensions_) +
                                  bias_ * sum_[terms_.width * dimensions_ + place]);
  }
  return along;
}

float Imbalance::Product(const Factors& a, const Factors& b) const {
  float signals = 0;
  for (int i = 0, j = 0; i < a.count && j < b.count;) {
    const int order = a.places[i] - b.places[j];
    if (order == 0) signals += a.values[i] * b.values[j];
    i += order <= 0 ? 1 : 0;
    j += order >= 0 ? 1 : 0;
  }
  return signals == 0 ? 0 : signals * (Dot(a.x, b.x, dimensions_) + bias_);
}

// With the sum S and the difference d, that is |S - 2d|^2 < |S|^2, or S.d > d.d.
bool Imbalance::ShrinksBySwapping(Index ours, Index theirs) const {
  const auto& signals = terms_.model.signals;
  if (signals && signals->reported[ours] != signals->reported[theirs]) return false;
  Factors a;
  Factors b;
  Read(ours, a);
  Read(theirs, b);
  const float along = Along(a) - Along(b);
  return along > 0 && along > Product(a, a) + Product(b, b) - 2 * Product(a, b);
}

}  // namespace varibatch
