#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/base/computation.h"
#include "core/data/dataset.h"

namespace varibatch {

// A dataset's rows as vectors of about unit length, whatever the features' scale and offset, so
// that float32 arithmetic is safe on them. They are computed on demand: the data is not copied.
// Cheap to copy, and thread-safe.
class Embedding {
 public:
  // `center` subtracts each column's mean. `normalize` then gives each row length 1, and rows of
  // zeros a direction of their own; otherwise all rows share one scale.
  Embedding(std::shared_ptr<const Dataset> dataset, bool center, bool normalize,
            Computation& computation);

  const Dataset& dataset() const { return *dataset_; }
  Index rows() const { return dataset_->rows(); }
  Index dimensions() const { return dataset_->columns() + (transform_->has_zero_rows ? 1 : 0); }
  // Embedded length over original length. 1 if normalised.
  double scale() const { return normalize_ ? 1 : transform_->scale * transform_->gain; }
  // For structures that read the features alone, and for those that read the classes too.
  std::string id() const { return dataset_->features_id + form_; }
  std::string labelled_id() const { return dataset_->labelled_id + form_; }

  // Each writes dimensions() values.
  void Get(Index row, float* out) const;
  void GetPoint(std::span<const float> point, float* out) const;

 private:
  // A row becomes (x * gain - shift) * scale.
  struct Transform {
    auto Fields() { return std::tie(gain, shift, scale, row_scales, has_zero_rows); }

    // Below 1 only where the subtraction could overflow.
    float gain = 1;
    Buffer<float> shift;
    double scale = 1;
    // If normalised. 0 for a row of zeros.
    Buffer<double> row_scales;
    bool has_zero_rows = false;
  };

  Transform Measure(bool center, Computation& computation) const;
  void Apply(std::span<const float> x, double scale, float* out) const;

  std::shared_ptr<const Dataset> dataset_;
  bool normalize_;
  std::string form_;
  std::shared_ptr<const Transform> transform_;
};

}  // namespace varibatch
