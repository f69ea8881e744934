#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/data/dataset.h"

// The only way in which the trainers reach features: the source's own, never a projection.
namespace varibatch::train {

struct Entry {
  Index column;
  float value;

  bool operator==(const Entry&) const = default;
};

// Replaces `entries` with the row's non-zero values, in order of column.
void ReadNonzeros(const Dataset& data, Index row, std::vector<Entry>& entries);

// A dataset of the given rows, with their labels and attributes.
std::shared_ptr<const Dataset> SelectRows(const Dataset& data, std::span<const Index> rows);

// At most `most` different rows, chosen at random but the same each time.
std::vector<Index> SomeRows(const Dataset& data, Index most);

// Turns a row x into (x - mean) * scale, so that one learning rate suits features of any offset and
// unit. One scale for all columns keeps the geometry that the sampler sees.
class Standardizer {
 public:
  static constexpr double kMeanSquaredNorm = 16;

  // Without `center`, the mean is taken to be zero.
  explicit Standardizer(const Dataset& data, bool center = true);

  // Writes the given rows to `out`, one after another.
  void Gather(const Dataset& data, std::span<const Index> rows, float* out) const;

  // Makes a layer that takes standardised rows, with a row of weights for each bias, take plain
  // ones.
  void FoldInto(std::span<float> weights, std::span<float> bias) const;

  bool centers() const { return centers_; }
  float scale() const { return scale_; }
  // mean * scale.
  std::span<const float> shift() const { return shift_; }

 private:
  bool centers_;
  float scale_ = 1;
  std::vector<float> shift_;
};

}  // namespace varibatch::train
