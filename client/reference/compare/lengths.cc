#include "client/reference/compare/lengths.h"

#include <algorithm>
#include <numeric>

#include "client/reference/compare/contest.h"
#include "client/reference/compare/statistics.h"
#include "core/base/random.h"

namespace varibatch::compare {
namespace {

constexpr Index kPlottedSteps = 100;

// Counts the tokens of one run's micro-batches.
class TokenTally {
 public:
  TokenTally(std::span<const Index> lengths, const LengthOptions& options, bool packs = false)
      : lengths_(lengths),
        packs_(packs),
        ranks_(options.world_size),
        tokens_(options.steps),
        padded_(options.steps, ranks_) {}

  void Add(Index step, Index rank, std::span<const Index> part) {
    Index longest = 0;
    double tokens = 0;
    for (const Index row : part) {
      tokens += static_cast<double>(lengths_[row]);
      longest = std::max(longest, lengths_[row]);
    }
    tokens_[step] += tokens;
    const double padded =
        packs_ ? tokens : static_cast<double>(longest) * static_cast<double>(part.size());
    padded_[step * ranks_ + rank] += padded;
    largest_part_ = std::max(largest_part_, padded);
  }

  Run ToRun() const {
    const double padded = std::reduce(padded_.begin(), padded_.end());
    double slowest = 0;
    for (Index first = 0; first < padded_.size(); first += ranks_) {
      slowest += std::ranges::max(padded_.Slice(first, first + ranks_));
    }
    const Spread tokens = SpreadOf(tokens_);
    const train::Metrics metrics = {
        {"padding", 1 - std::reduce(tokens_.begin(), tokens_.end()) / padded},
        {"spread", tokens.deviation / tokens.mean},
        {"waiting", 1 - padded / (slowest * static_cast<double>(ranks_))},
        {"largest_part", largest_part_}};
    const auto plotted = tokens_.Slice(0, std::min(kPlottedSteps, tokens_.size()));
    return {{{tokens_.size(), 0, metrics}}, {}, {plotted.begin(), plotted.end()}};
  }

 private:
  std::span<const Index> lengths_;
  bool packs_;
  Index ranks_;
  // By step, and by step and rank.
  Buffer<double> tokens_;
  Buffer<double> padded_;
  double largest_part_ = 0;
};

Run DrawFromServer(const client::Client& client, std::span<const Index> lengths,
                   const LengthOptions& options, uint64_t seed, MethodResult& method) {
  TokenTally tally(lengths, options, method.spec.pack());
  v1::StreamBatchesRequest request = options.rows.Request(method.spec);
  request.mutable_spec()->set_seed(seed);
  request.set_count(options.steps);
  request.set_world_size(options.world_size);
  for (int32_t rank = 0; rank < options.world_size; ++rank) {
    request.set_rank(rank);
    client::BatchStream stream = client.Batches(request);
    method.parts = stream.plan().micro_batches();
    while (const v1::Batch* served = stream.Next()) {
      const v1::Batch batch = options.rows.Renumbered(*served);
      for (const v1::Batch& part : batch.parts()) tally.Add(batch.step(), rank, part.indices());
      for (const Index row : batch.indices()) ++method.draws[row];
      if (rank == 0) method.filled += batch.filled();
      options.on_progress(method.name,
                          static_cast<double>(batch.step()) / static_cast<double>(options.steps));
    }
  }
  return tally.ToRun();
}

// As group_by_length in transformers: shuffle, sort runs of up to 50 times a rank's rows, and deal
// the micro-batches to the ranks in turn.
Run GroupByLength(std::span<const Index> lengths, const LengthOptions& options, Random random,
                  MethodResult& method) {
  const Index rows = std::ssize(lengths);
  const Index batch_size = method.spec.batch_size();
  const Index rank_rows = batch_size / options.world_size;
  const Index part_rows = rank_rows / method.parts;
  const Index sorted_rows = std::clamp<Index>(rows / (4 * rank_rows), 1, 50) * rank_rows;
  TokenTally tally(lengths, options);
  Buffer<Index> order = Iota(rows);
  for (Index step = 0; step < options.steps; ++step) {
    const Index first = step % (rows / batch_size) * batch_size;
    if (first == 0) random.Shuffle<Index>(order);
    for (Index from = 0; first == 0 && from < rows; from += sorted_rows) {
      std::ranges::stable_sort(order.Slice(from, std::min(rows, from + sorted_rows)),
                               std::greater(), [&](Index row) { return lengths[row]; });
    }
    for (Index part = 0; part < batch_size / part_rows; ++part) {
      const Index from = first + part * part_rows;
      tally.Add(step, part % options.world_size, order.Slice(from, from + part_rows));
    }
    for (const Index row : order.Slice(first, first + batch_size)) ++method.draws[row];
  }
  return tally.ToRun();
}

}  // namespace

Comparison CompareLengths(const client::Client& client, std::span<const Index> lengths,
                          std::vector<MethodResult> methods, const LengthOptions& options) {
  for (MethodResult& method : methods) {
    Prepare(client, options.rows, options.on_progress, method);
    method.draws.resize(lengths.size());
    for (Index i = 0; i < options.seeds; ++i) {
      method.runs.push_back(
          DrawFromServer(client, lengths, options, options.first_seed + i, method));
    }
  }
  MethodResult grouped{.name = "grouped by length",
                       .spec = methods[0].spec,
                       .parts = methods[0].parts,
                       .draws = std::vector<Index>(lengths.size())};
  for (Index i = 0; i < options.seeds; ++i) {
    grouped.runs.push_back(
        GroupByLength(lengths, options, Random(options.first_seed + i), grouped));
  }
  methods.push_back(std::move(grouped));
  return {std::string(kLengths), "padding", options.steps, std::move(methods), options.world_size};
}

}  // namespace varibatch::compare
