#include "core/steps/micro_batches.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/base/error.h"

namespace varibatch {
namespace {

// Bounds the cutter's table, and its time for a batch to about a second.
constexpr Index kMostCutterStates = Index{1} << 23;

bool FitsTokens(Index rows, double longest, Index max_tokens) {
  return static_cast<double>(rows) * longest <= static_cast<double>(max_tokens);
}

// Rank 0 has the longest rows, and filling each part in turn needs the fewest parts.
Index FewestParts(Index max_tokens, std::span<const double> bounds, Index world_size) {
  const Index rows = std::ssize(bounds) / world_size;
  Index parts = 0;
  for (Index end = 0; end < rows; ++parts) {
    const Index start = end++;
    while (end < rows && FitsTokens(end + 1 - start, bounds[start * world_size], max_tokens)) ++end;
  }
  return parts;
}

void RequireRowForEachPart(Index parts, Index rank_rows) {
  if (parts <= rank_rows) return;
  Fail(Reason::kInvalidRequest, "micro_batches is ", parts, " but each rank has only ", rank_rows,
       " rows a step; use at most that many");
}

}  // namespace

MicroBatches MicroBatches::Equal(Index parts, Index rank_rows) {
  RequireRowForEachPart(parts, rank_rows);
  if (rank_rows % parts == 0) return {parts};
  Index fewer = parts;
  Index more = parts;
  while (rank_rows % fewer != 0) --fewer;
  while (rank_rows % more != 0) ++more;
  Fail(Reason::kInvalidRequest, "micro_batches ", parts, " does not divide each rank's ", rank_rows,
       " rows; use ", fewer, " or ", more, ", or set max_tokens to allow unequal parts");
}

MicroBatches MicroBatches::OfGroups(Index parts, Index rank_rows, Index world_size, Index groups) {
  MicroBatches equal = Equal(parts, rank_rows);
  equal.interleaved = true;
  if (groups / std::gcd(groups, world_size) % parts == 0) return equal;
  const Index part_rows = rank_rows / parts;
  Index size = rank_rows * world_size / groups;
  while (part_rows % size != 0) --size;
  Fail(Reason::kInvalidRequest, "micro-batches of ", part_rows, " rows would cut the batch's ",
       groups, " groups; use a group_size that divides ", part_rows, ", such as ", size,
       ", or fewer micro_batches");
}

MicroBatches MicroBatches::Within(Index max_tokens, std::optional<Index> parts,
                                  const Attribute& length, std::span<const double> bounds,
                                  Index world_size) {
  const Index rank_rows = std::ssize(bounds) / world_size;
  const Index fewest = FewestParts(max_tokens, bounds, world_size);
  const Index count = parts.value_or(fewest);
  RequireRowForEachPart(count, rank_rows);
  if (count < fewest) {
    Fail(Reason::kInvalidRequest, "micro_batches is ", count, ", but a rank's ", rank_rows,
         " rows may need ", fewest, " parts to keep to max_tokens ", max_tokens, "; use at least ",
         fewest, ", leave micro_batches out, or raise max_tokens");
  }
  if (count > kMost || count * rank_rows > kMostCutterStates) {
    Fail(Reason::kLimitExceeded, "a rank's ", rank_rows, " rows in ", count,
         " parts are above the limits of ", kMost, " parts and of ", kMostCutterStates,
         " rows times parts; raise max_tokens, or use more ranks or fewer micro_batches");
  }
  return {count, &length, max_tokens};
}

MicroBatches MicroBatches::Packed(Packing packing, std::optional<Index> parts,
                                  const Attribute& length, std::span<const double> bounds,
                                  Index world_size) {
  Index count = parts.value_or(0);
  if (packing.max_tokens > 0) {
    packing.safe =
        std::make_shared<const Packing::Assignment>(Packing::BestFit(bounds, packing.max_tokens));
    const Index fewest = CeilDiv(std::ranges::max(*packing.safe) + 1, world_size);
    count = parts.value_or(fewest);
    if (count < fewest) {
      Fail(Reason::kInvalidRequest, "micro_batches is ", count, ", but a step may need ", fewest,
           " packs on each rank to keep to max_tokens ", packing.max_tokens, "; use at least ",
           fewest, ", leave micro_batches out, or raise max_tokens");
    }
  }
  packing.bins = std::max<Index>(count, 1) * world_size;
  if (packing.bins > std::ssize(bounds)) {
    Fail(Reason::kInvalidRequest, "a step's ", bounds.size(), " rows cannot fill ", packing.bins,
         " packs on ", world_size, " ranks; use a larger batch size, fewer micro_batches or a ",
         "larger max_tokens");
  }
  if (count > kMost) {
    Fail(Reason::kLimitExceeded, "a rank's ", count, " packs are above the limit of ", kMost,
         "; raise max_tokens, or use more ranks");
  }
  return {.count = count, .length = &length, .packing = std::move(packing)};
}

std::span<const Index> PartCutter::Cut(std::span<const Index> rows) {
  ends_.resize(parts_.count);
  if (parts_.length == nullptr) {
    for (Index i = 0; i < parts_.count; ++i) ends_[i] = (i + 1) * std::ssize(rows) / parts_.count;
    return ends_;
  }
  const Attribute& length = *parts_.length;
  lengths_.resize(rows.size());
  std::ranges::transform(rows, lengths_.begin(),
                         [&](Index row) { return length.Number(length.codes[row]); });
  CutForLeastPadding();
  return ends_;
}

void PartCutter::CutForLeastPadding() {
  const Index rows = std::ssize(lengths_);
  earliest_.resize(rows + 1);
  for (Index end = 1, start = 0; end <= rows; ++end) {
    while (start < end && !FitsTokens(end - start, lengths_[start], parts_.max_tokens)) ++start;
    earliest_[end] = start;
  }
  before_.assign(rows + 1, 0);
  after_.resize(rows + 1);
  best_starts_.resize(parts_.count * (rows + 1));
  Places starts{0, 0};
  for (Index part = 0; part < parts_.count; ++part) {
    // Each later part needs a row.
    const Index latest = rows - (parts_.count - 1 - part);
    Places ends{part + 1, starts.last};
    while (ends.last < latest && earliest_[ends.last + 1] <= starts.last) ++ends.last;
    Extend(part, ends, starts);
    before_.swap(after_);
    starts = ends;
  }
  if (starts.last < rows) Fail(Reason::kInternal, "a batch does not fit its micro-batches");
  for (Index part = parts_.count - 1, end = rows; part >= 0; --part) {
    ends_[part] = end;
    end = best_starts_[part * (rows + 1) + end];
  }
}

void PartCutter::Extend(Index part, Places ends, Places starts) {
  if (ends.first > ends.last) return;
  const Index end = (ends.first + ends.last) / 2;
  Index best = starts.first;
  double least = std::numeric_limits<double>::infinity();
  const Index last = std::min(starts.last, end - 1);
  for (Index start = std::max(starts.first, earliest_[end]); start <= last; ++start) {
    const double size = before_[start] + static_cast<double>(end - start) * lengths_[start];
    if (size < least) {
      least = size;
      best = start;
    }
  }
  after_[end] = least;
  best_starts_[part * std::ssize(before_) + end] = static_cast<int32_t>(best);
  Extend(part, {ends.first, end - 1}, {starts.first, best});
  Extend(part, {end + 1, ends.last}, {best, starts.last});
}

}  // namespace varibatch
