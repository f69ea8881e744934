#pragma once

#include <functional>
#include <memory>

#include "core/base/random.h"
#include "core/plan/rounds.h"

namespace varibatch {

// Throws kCancelled once nobody wants the work. May be empty.
using CancellationCheck = std::function<void()>;

// What a sampler is given for one call of Draw, on one thread.
class DrawContext {
 public:
  DrawContext(Random sequence, Rounds& rounds, const CancellationCheck& check)
      : sequence_(sequence), rounds_(rounds), check_(check) {}

  // The source of all randomness: fork it by step or by epoch.
  const Random& sequence() const { return sequence_; }

  // To be called every few milliseconds of work.
  void ThrowIfCancelled() const {
    if (check_) check_();
  }

  // Working memory that belongs to the thread and serves every stream. It is as it was last left.
  template <typename T>
  T& Scratch() const {
    thread_local T scratch;
    return scratch;
  }

  // What the round's steps share, as a pure function of the sequence and the round. A sampler has
  // one such thing at each level.
  template <typename Build, typename T = std::invoke_result_t<Build>>
  std::shared_ptr<const T> ShareRound(Index round, const Build& build,
                                      Rounds::Level level = Rounds::Level::kEpoch) const {
    return std::static_pointer_cast<const T>(
        rounds_.Get(level, round, [&] { return std::make_shared<const T>(build()); }));
  }

 private:
  Random sequence_;
  Rounds& rounds_;
  const CancellationCheck& check_;
};

}  // namespace varibatch
