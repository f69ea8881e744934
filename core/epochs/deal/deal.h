#pragma once

#include <memory>
#include <span>

#include "core/plan/sampler.h"

namespace varibatch {

// The second stage of an epoch: which rows each batch gets. Immutable and thread-safe.
class Deal {
 public:
  virtual ~Deal() = default;

  // Sets the rows, stratum by stratum, with filled ones last. `buckets` is empty, or has a zero for
  // each of the indices. Batches may exchange rows that it gives the same bucket.
  virtual void Draw(const DrawContext& context, Batches& batches,
                    std::span<int32_t> buckets) const = 0;

  // These are as in Sampler.
  virtual Index CountEarlierVisits(Index step, std::span<int32_t> /*visits*/) const { return step; }
  virtual Buffer<double> Marginals() const { return {}; }
  virtual Index epoch_bytes() const { return 0; }
  virtual std::span<const double> LengthBounds() const { return {}; }
};

using DealPointer = std::shared_ptr<const Deal>;

// The batches of a deal, each in a random order.
class DealtSampler : public Sampler {
 public:
  DealtSampler(DealPointer deal, Index batch_size)
      : deal_(std::move(deal)), batch_size_(batch_size) {}

  void Draw(const DrawContext& context, Batches& batches) const override;
  double work() const override { return 600.0 * batch_size_; }
  std::optional<Buffer<double>> ExactMarginals(Computation& /*computation*/) const final {
    return deal_->Marginals();
  }
  Index CountEarlierVisits(Index step, std::span<int32_t> visits) const final {
    return deal_->CountEarlierVisits(step, visits);
  }
  Index epoch_bytes() const override { return deal_->epoch_bytes(); }
  std::span<const double> LengthBounds() const final { return deal_->LengthBounds(); }

 protected:
  const Deal& deal() const { return *deal_; }

 private:
  DealPointer deal_;
  Index batch_size_;
};

// Shuffles the step's rows but for the filled ones. Otherwise each rank would always get the same
// strata.
void ShuffleOwnRows(Random& random, Batches& batches, Index step);

}  // namespace varibatch
