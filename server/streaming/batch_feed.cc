#include "server/streaming/batch_feed.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/base/buffer.h"
#include "core/plan/method.h"
#include "server/base/current_error.h"
#include "server/monitoring/stopwatch.h"

namespace varibatch::server {
namespace {

// A message grows up to this size, unless one batch is larger.
constexpr Index kMessageBytes = Index{1} << 20;
// No new span is begun while so much waits for the reader.
constexpr Index kAheadBytes = Index{256} << 10;

Index MostRows(const PreparedPlan& plan, Shard shard) {
  return plan.micro_batches().MostRows(plan.spec().batch_size, shard.world_size);
}

Index EncodedBatchBytes(const PreparedPlan& plan, Shard shard) {
  constexpr Index kForBatch = 48;
  // An index takes seven bits to the byte, and a weight four bytes.
  const Index for_row = CeilDiv(std::bit_width<uint64_t>(plan.dataset().rows()), 7) + 4;
  // Parts repeat the rows, and each is a small batch.
  const Index parts = plan.micro_batches().count;
  return (1 + parts) * kForBatch + MostRows(plan, shard) * (parts > 0 ? 2 : 1) * for_row;
}

Lane LaneOf(const PreparedPlan& plan) { return plan.has_slow_spans() ? Lane::kSlow : Lane::kQuick; }

}  // namespace

BatchFeed::BatchFeed(std::shared_ptr<const PreparedPlan> plan, const StreamRequest& request,
                     Sampling sampling, BatchEncoder encode, std::function<void()> on_ready)
    : plan_(std::move(plan)),
      shard_(request.shard),
      report_mmd_(request.report_mmd),
      sampling_(sampling),
      encode_(encode),
      on_ready_(std::move(on_ready)),
      account_(std::make_shared<FairPool::Account>(LaneOf(*plan_))),
      batch_bytes_(EncodedBatchBytes(*plan_, shard_)),
      remaining_(request.steps()),
      window_(std::min(plan_->longest_span(), request.steps().size()) * batch_bytes_) {
  if (request.steps().size() == 0) return;
  const Index cutter = plan_->micro_batches().WorkBytes(MostRows(*plan_, shard_));
  admission_ = sampling_.pool.workspaces().Admit(LaneOf(*plan_), plan_->span_bytes() + cutter);
}

BatchFeed::Delivery BatchFeed::Take() {
  Delivery delivery;
  Index bytes = 0;
  Index batches = 0;
  const absl::MutexLock lock(mutex_);
  sending_.clear();
  while (!slots_.empty() && !slots_.front()->parts.empty()) {
    std::deque<Part>& parts = slots_.front()->parts;
    const Index size = std::ssize(parts.front().bytes);
    if (bytes > 0 && bytes + size > kMessageBytes) break;
    bytes += size;
    batches += parts.front().batches;
    delivery.parts.push_back(std::move(parts.front().bytes));
    parts.pop_front();
    if (!parts.empty()) continue;
    sending_.push_back(std::move(slots_.front()->place));
    slots_.pop_front();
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
  if (next_place_ || remaining_.size() == 0 || ready_bytes_ >= kAheadBytes ||
      std::ssize(slots_) >= most_spans) {
    return;
  }
  next_place_ = window_.TryTake();
  if (!next_place_) return;
  sampling_.pool.Submit(account_, [weak = weak_from_this(), wait = Stopwatch()](Scratch& scratch) {
    if (const auto feed = weak.lock()) {
      feed->sampling_.metrics.SamplerAwaited(wait.seconds());
      feed->ComputeNextSpan(scratch);
    }
  });
}

void BatchFeed::ComputeNextSpan(Scratch& scratch) {
  const auto slot = std::make_shared<Slot>();
  absl::ReleasableMutexLock lock(mutex_);
  slot->place = std::move(next_place_);
  if (ready_bytes_ >= kAheadBytes) {
    slot->place = nullptr;
    return;
  }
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
    const CancellationCheck check = [this] {
      if (abandoned_) throw Cancelled();
    };
    Fill(*slot, Draw(slot->steps, check, scratch));
    return;
  }
  sampling_.spans.Get(
      absl::StrCat(plan_->id(), report_mmd_ ? "+mmd@" : "@", span.first),
      [&](const CancellationCheck& check) { return Draw(span, check, scratch); },
      {[this] { return abandoned_.load(); },
       [feed = shared_from_this(), slot](const Drawn& drawn) { feed->Fill(*slot, drawn); }});
}

Drawn BatchFeed::Draw(StepRange steps, const CancellationCheck& check, Scratch& scratch) const try {
  const WithinReservation workspace;
  const double start = ThreadSeconds();
  const auto batches = std::make_shared<const Batches>(plan_->Draw(steps, check, &scratch));
  const std::vector<Index>& filled = batches->filled;
  sampling_.metrics.BatchesComputed(plan_->spec().method->name, steps.size(),
                                    std::reduce(filled.begin(), filled.end()),
                                    ThreadSeconds() - start);
  return {batches, std::nullopt};
} catch (...) {
  return {nullptr, CurrentError()};
}

void BatchFeed::Fill(Slot& slot, const Drawn& drawn) {
  std::deque<Part> parts;
  std::optional<Error> failure = drawn.failure;
  Index bytes = 0;
  try {
    const Index stride = std::max<Index>(1, kMessageBytes / batch_bytes_);
    for (Index first = slot.steps.first; drawn.batches && first < slot.steps.last;
         first += stride) {
      const StepRange steps{first, std::min(first + stride, slot.steps.last)};
      RankSlicer slicer(*drawn.batches, shard_, plan_->micro_batches());
      parts.push_back({encode_(slicer, steps), steps.size()});
      bytes += std::ssize(parts.back().bytes);
    }
  } catch (...) {
    parts.clear();
    failure = CurrentError();
  }
  {
    const absl::MutexLock lock(mutex_);
    slot.parts = std::move(parts);
    slot.failure = std::move(failure);
    ready_bytes_ += bytes;
  }
  on_ready_();
}

}  // namespace varibatch::server
