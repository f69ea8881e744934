#include "server/streaming/batch_feed.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/plan/method.h"
#include "server/base/current_error.h"
#include "server/monitoring/stopwatch.h"

namespace varibatch::server {
namespace {

// A message grows up to this size, unless one batch is larger.
constexpr Index kMessageBytes = Index{1} << 20;
// No new span is begun while so much waits for the reader.
constexpr Index kAheadBytes = Index{256} << 10;
// Upper bounds, in memory and on the wire alike.
constexpr Index kBytesForRow = 13;
constexpr Index kBytesForBatch = 48;

// Counts a large span against the memory limit until the result is dropped. Ordinary spans go
// uncounted, so that someone else's large request cannot end a running stream.
std::shared_ptr<void> ReserveIfLarge(Index batches, Index rows_each) {
  const Index bytes = batches * (kBytesForBatch + rows_each * kBytesForRow);
  return bytes <= 2 * kMessageBytes ? nullptr : ReserveMemory(bytes);
}

}  // namespace

BatchFeed::BatchFeed(std::shared_ptr<const Plan> plan, const StreamRequest& request,
                     Sampling sampling, BatchEncoder encode, std::function<void()> on_ready)
    : plan_(std::move(plan)),
      shard_(request.shard),
      report_mmd_(request.report_mmd),
      sampling_(sampling),
      encode_(encode),
      on_ready_(std::move(on_ready)),
      remaining_(request.steps()) {}

BatchFeed::Delivery BatchFeed::Take() {
  Delivery delivery;
  Index bytes = 0;
  Index batches = 0;
  const absl::MutexLock lock(mutex_);
  while (!slots_.empty() && !slots_.front()->parts.empty()) {
    std::deque<Part>& parts = slots_.front()->parts;
    const Index size = std::ssize(parts.front().bytes);
    if (bytes > 0 && bytes + size > kMessageBytes) break;
    bytes += size;
    batches += parts.front().batches;
    delivery.parts.push_back(std::move(parts.front().bytes));
    parts.pop_front();
    if (parts.empty()) slots_.pop_front();
  }
  ready_bytes_ -= bytes;
  if (batches > 0) {
    sampling_.metrics.BatchesSent(plan_->spec().method->name, batches);
  } else if (slots_.empty()) {
    delivery.ended = remaining_.size() == 0;
  } else {
    delivery.failure = slots_.front()->failure;
    delivery.ended = delivery.failure.has_value();
  }
  RequestThread();
  return delivery;
}

void BatchFeed::RequestThread() {
  const Index most_spans = 2 * sampling_.pool.size() + 2;
  if (awaiting_thread_ || remaining_.size() == 0 || ready_bytes_ >= kAheadBytes ||
      std::ssize(slots_) >= most_spans) {
    return;
  }
  awaiting_thread_ = true;
  sampling_.pool.Submit(account_, [weak = weak_from_this(), wait = Stopwatch()] {
    if (const auto feed = weak.lock()) {
      feed->sampling_.metrics.SamplerAwaited(wait.seconds());
      feed->ComputeNextSpan();
    }
  });
}

void BatchFeed::ComputeNextSpan() {
  const auto slot = std::make_shared<Slot>();
  absl::ReleasableMutexLock lock(mutex_);
  awaiting_thread_ = false;
  if (ready_bytes_ >= kAheadBytes) return;
  // The first batch waits for no other. Ranks keep to the spans that they share.
  const bool hurried = !std::exchange(begun_, true) && shard_.world_size == 1;
  const StepRange span =
      hurried ? plan_->LeastSpanOf(remaining_.first) : plan_->SpanOf(remaining_.first);
  slot->steps = {remaining_.first, std::min(span.last, remaining_.last)};
  remaining_.first = slot->steps.last;
  slots_.push_back(slot);
  RequestThread();
  lock.Release();

  if (shard_.world_size == 1) {
    Fill(*slot, Draw(slot->steps));
    return;
  }
  sampling_.spans.Get(
      absl::StrCat(plan_->id(), report_mmd_ ? "+mmd@" : "@", span.first),
      [&] { return Draw(span); },
      [feed = shared_from_this(), slot](const Drawn& drawn) { feed->Fill(*slot, drawn); });
}

Drawn BatchFeed::Draw(StepRange steps) const try {
  struct Counted {
    std::shared_ptr<void> reservation;
    Batches batches;
  };
  // Other ranks may be waiting for a span that they share.
  const CancellationCheck check = [this] {
    if (abandoned_ && shard_.world_size == 1) throw Cancelled();
  };
  const Stopwatch stopwatch;
  const auto counted = std::make_shared<const Counted>(
      Counted{ReserveIfLarge(steps.size(), plan_->spec().batch_size), plan_->Draw(steps, check)});
  const std::vector<Index>& filled = counted->batches.filled;
  sampling_.metrics.BatchesComputed(plan_->spec().method->name, steps.size(),
                                    std::reduce(filled.begin(), filled.end()), stopwatch.seconds());
  return {{counted, &counted->batches}, std::nullopt};
} catch (...) {
  return {nullptr, CurrentError()};
}

void BatchFeed::Fill(Slot& slot, const Drawn& drawn) {
  Slot filled{.steps = slot.steps, .parts = {}, .failure = drawn.failure, .reservation = {}};
  Index bytes = 0;
  try {
    // Parts repeat the rows, and each is a small batch.
    const Index parts = plan_->micro_batches().count;
    const Index rows = shard_.RowsOf(plan_->spec().batch_size) * (parts > 0 ? 2 : 1) +
                       parts * CeilDiv(kBytesForBatch, kBytesForRow);
    const Index stride = std::max<Index>(1, kMessageBytes / (kBytesForBatch + rows * kBytesForRow));
    if (drawn.batches) filled.reservation = ReserveIfLarge(slot.steps.size(), rows);
    for (Index first = slot.steps.first; drawn.batches && first < slot.steps.last;
         first += stride) {
      const StepRange steps{first, std::min(first + stride, slot.steps.last)};
      RankSlicer slicer(*drawn.batches, shard_, plan_->micro_batches());
      filled.parts.push_back({encode_(slicer, steps), steps.size()});
      bytes += std::ssize(filled.parts.back().bytes);
    }
  } catch (...) {
    filled.parts.clear();
    filled.failure = CurrentError();
  }
  {
    const absl::MutexLock lock(mutex_);
    slot = std::move(filled);
    ready_bytes_ += bytes;
  }
  on_ready_();
}

}  // namespace varibatch::server
