#include "core/curriculum/attribute_means.h"

namespace varibatch {
namespace {

constexpr Index kRanges = 16;
// A bucket begins as if it had seen so many usual groups.
constexpr double kUsualGroups = 3;

}  // namespace

std::vector<Index> AttributeMeans::BucketCounts(const Attribute& attribute) {
  const Index values = attribute.value_count();
  if (values <= kRanges) return {values};
  std::vector<Index> counts;
  if (attribute.type != AttributeType::kText) counts.push_back(kRanges);
  if (attribute.type != AttributeType::kReal && 2 * values <= attribute.rows()) {
    counts.push_back(values);
  }
  return counts;
}

std::vector<AttributeMeans> AttributeMeans::Of(std::span<const Attribute* const> attributes) {
  std::vector<AttributeMeans> means;
  for (const Attribute* attribute : attributes) {
    for (const Index count : BucketCounts(*attribute)) means.push_back({*attribute, count});
  }
  return means;
}

Index AttributeMeans::Bytes(std::span<const Attribute* const> attributes) {
  Index buckets = 0;
  for (const Attribute* attribute : attributes) {
    for (const Index count : BucketCounts(*attribute)) buckets += count;
  }
  return buckets * Index{sizeof(Bucket)};
}

AttributeMeans::Bucket AttributeMeans::Faded(Index row, double time) const {
  const Bucket& bucket = buckets_[BucketOf(row)];
  const auto kept = static_cast<float>(1 / (1 + (time - bucket.time)));
  return {time, kept * bucket.count, kept * bucket.spread, kept * bucket.mean};
}

Scores AttributeMeans::Predict(Index row, double time) const {
  const Bucket bucket = Faded(row, time);
  const double count = bucket.count + kUsualGroups;
  return {bucket.spread / count, bucket.mean / count};
}

void AttributeMeans::Observe(Index row, Scores scores, double time) {
  Bucket& bucket = buckets_[BucketOf(row)] = Faded(row, time);
  bucket.count += 1;
  bucket.spread += static_cast<float>(scores.spread);
  bucket.mean += static_cast<float>(scores.mean);
}

}  // namespace varibatch
