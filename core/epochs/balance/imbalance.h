#pragma once

#include <array>
#include <vector>

#include "core/epochs/balance/gradient_model.h"

namespace varibatch {

// The sum of one set of rows' gradients minus that of another's, as rows pass between them. Without
// signals, a row's r marks its class. For one thread.
class Imbalance {
 public:
  // What all sums over one plan's rows share. Cheap to copy.
  struct Terms {
    static Terms Of(GradientModel model, const SamplerSetup& setup);

    GradientModel model;
    // Null unless it stands in for the signals.
    const Dataset* classes = nullptr;
    // Whether r has one more value, which is 1 in every class.
    bool has_total = false;
    // The length of r, and a factor that keeps its products within float's range.
    Index width = 1;
    double scale = 1;
  };

  explicit Imbalance(const Terms& terms);

  Index size() const { return std::ssize(sum_); }
  void Clear();
  void Prefetch(Index row) const;
  // Adds the gradient of `ours` and takes away that of `theirs`, `times` over.
  void Add(Index ours, Index theirs, float times);
  // Whether the sum would be shorter if these two changed sides.
  bool ShrinksBySwapping(Index ours, Index theirs) const;

 private:
  // A row's gradient, with those values of r that matter.
  struct Factors {
    const float* x;
    Sketch::Room room;
    int count = 0;
    std::array<int, SignalForm::kWidestGradient> places;
    std::array<float, SignalForm::kWidestGradient> values;
  };

  void Read(Index row, Factors& factors) const;
  float Along(const Factors& factors) const;
  float Product(const Factors& a, const Factors& b) const;

  const Terms& terms_;
  Index dimensions_;
  // Of the constant input, relative to the sketch.
  float bias_;
  // For each value of r: its sum with x, and then each value's sum alone.
  std::vector<float> sum_;
};

}  // namespace varibatch
