#pragma once

#include <span>
#include <vector>

#include "core/curriculum/rewards.h"
#include "core/data/attribute.h"

namespace varibatch {

// The recent scores of the prompts that share a value of an attribute, or a range of its values.
// It refers to the attribute.
class AttributeMeans {
 public:
  // None for an attribute that is much like an id. Two for whole numbers with many values, which
  // may be a topic's number as well as a length.
  static std::vector<AttributeMeans> Of(std::span<const Attribute* const> attributes);
  // The most memory that those take.
  static Index Bytes(std::span<const Attribute* const> attributes);

  // `time` is in units of how long evidence lasts, and never goes back.
  Scores Predict(Index row, double time) const;
  void Observe(Index row, Scores scores, double time);
  void Prefetch(Index row) const { __builtin_prefetch(&attribute_->codes[row]); }

 private:
  struct Bucket {
    double time = 0;
    float count = 0;
    float spread = 0;
    float mean = 0;
  };

  static std::vector<Index> BucketCounts(const Attribute& attribute);

  AttributeMeans(const Attribute& attribute, Index buckets)
      : attribute_(&attribute), buckets_(buckets) {}
  Index BucketOf(Index row) const {
    return attribute_->codes[row] * std::ssize(buckets_) / attribute_->value_count();
  }
  Bucket Faded(Index row, double time) const;

  const Attribute* attribute_;
  std::vector<Bucket> buckets_;
};

}  // namespace varibatch
