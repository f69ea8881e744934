#pragma once

#include <any>
#include <functional>
#include <memory>

#include "core/base/random.h"
#include "core/base/turn.h"
#include "core/plan/epoch_cache.h"

namespace varibatch {

// What a sampler keeps from one call of Draw for the next, whichever stream that is for.
using Scratch = std::any;

// What a sampler is given for one call of Draw, on one thread.
class DrawContext {
 public:
  DrawContext(Random sequence, EpochCache& epochs, const CancellationCheck& check,
              Scratch* scratch = nullptr)
      : sequence_(sequence), epochs_(epochs), check_(check), lent_scratch_(scratch) {}

  // The source of all randomness: fork it by step or by epoch.
  const Random& sequence() const { return sequence_; }

  // To be called every few milliseconds of work. It also lets other streams have their turn.
  void ThrowIfCancelled() const {
    Turn::Offer();
    if (check_) check_();
  }

  // Working memory, which is new or as it was last left.
  template <typename T>
  T& Kept() const {
    using Owner = std::shared_ptr<T>;
    Scratch& scratch = lent_scratch_ != nullptr ? *lent_scratch_ : own_scratch_;
    if (scratch.type() != typeid(Owner)) scratch = std::make_shared<T>();
    return *std::any_cast<Owner&>(scratch);
  }

  // What the steps of an epoch or a stretch share, as a pure function of the sequence and its
  // number. A sampler has one such thing at each level.
  template <typename Build, typename T = std::invoke_result_t<Build>>
  std::shared_ptr<const T> ShareAmongSteps(
      Index number, const Build& build, EpochCache::Level level = EpochCache::Level::kEpoch) const {
    return std::static_pointer_cast<const T>(
        epochs_.Get(level, number, check_, [&] { return std::make_shared<const T>(build()); }));
  }

 private:
  Random sequence_;
  EpochCache& epochs_;
  const CancellationCheck& check_;
  Scratch* lent_scratch_;
  mutable Scratch own_scratch_;
};

}  // namespace varibatch
