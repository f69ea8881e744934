#include "client/reference/demo/packing.h"

#include <algorithm>
#include <numeric>

namespace varibatch::demo {
namespace {

constexpr Index kSteps = 80;
constexpr Index kRanks = 8;
constexpr Index kParts = 4;
constexpr Index kPartRows = 8;
constexpr Index kStepRows = kRanks * kParts * kPartRows;

// The tokens that are computed, by step and then by rank.
using Loads = std::vector<std::array<double, kRanks>>;

Loads Shuffled(std::vector<int64_t> lengths, bool pads, uint64_t seed) {
  Random(seed).Shuffle<int64_t>(lengths);
  Loads loads(kSteps);
  for (Index part = 0; part < kSteps * kRanks * kParts; ++part) {
    const auto rows = std::span(lengths).subspan(part * kPartRows, kPartRows);
    loads[part / (kRanks * kParts)][part % kRanks] += static_cast<double>(
        pads ? kPartRows * std::ranges::max(rows) : std::reduce(rows.begin(), rows.end()));
  }
  return loads;
}

Loads Packed(const client::Client& client, std::span<const int64_t> lengths, uint64_t seed) {
  v1::StreamBatchesRequest request;
  request.set_dataset("texts");
  request.set_count(kSteps);
  request.set_world_size(kRanks);
  v1::SamplerSpec& spec = *request.mutable_spec();
  spec.set_batch_size(kStepRows);
  spec.set_seed(seed);
  spec.set_length("length");
  spec.set_pack(true);
  spec.set_micro_batches(kParts);
  Loads loads(kSteps);
  for (int rank = 0; rank < kRanks; ++rank) {
    request.set_rank(rank);
    client::BatchStream stream = client.Batches(request);
    while (const v1::Batch* batch = stream.Next()) {
      for (const Index row : batch->indices())
        loads[batch->step()][rank] += static_cast<double>(lengths[row]);
    }
  }
  return loads;
}

void AddTokens(const Loads& loads, Side& side) {
  double total = 0;
  for (Index step = 0; step < kSteps; ++step) {
    const double tokens = std::reduce(loads[step].begin(), loads[step].end());
    if (side.costs.empty()) side.points.push_back({static_cast<double>(step), tokens});
    total += tokens;
  }
  side.costs.push_back(total / 1e6);
}

void AddIdleTime(const Loads& loads, Side& side) {
  double busy = 0;
  double paid = 0;
  for (Index step = 0; step < kSteps; ++step) {
    const double tokens = std::reduce(loads[step].begin(), loads[step].end());
    const double longest = kRanks * std::ranges::max(loads[step]);
    if (side.costs.empty())
      side.points.push_back({static_cast<double>(step), 100 * (1 - tokens / longest)});
    busy += tokens;
    paid += longest;
  }
  side.costs.push_back(100 * (1 - busy / paid));
}

}  // namespace

std::array<Saving, 2> SaveTokensAndWaits(const client::Client& client, uint64_t seed) {
  Random random(seed);
  std::vector<int64_t> lengths(kSteps * kStepRows);
  std::ranges::generate(lengths, [&] {
    return std::clamp<int64_t>(std::lround(std::exp(5.8 + 0.9 * Normal(random))), 1, 4096);
  });
  const client::AttributeView attribute{.name = "length", .integers = lengths};
  client.UploadDataset("texts", {.attributes = {&attribute, 1}});
  Saving tokens{
      .title = "Tokens",
      .description =
          "An epoch of 20,480 texts of about 500 tokens, in micro-batches of 8. A shuffled one is "
          "padded to its longest text, and a pack has no padding. Other packers remove it too.",
      .python = "attach(trainer, pack=True)",
      .unit = "million tokens computed",
      .picture = "Tokens computed in each step",
      .x = "step",
      .y = "tokens",
      .shuffle = {"shuffle, padded"},
      .ours = {"pack=True"}};
  Saving waits{
      .title = "Idle ranks",
      .description =
          "The same texts on 8 ranks, 256 a step, with no padding on either side. Every rank waits "
          "for the one with the most tokens. Best-fit packing evens them too, but its steps hold "
          "no fixed number of texts.",
      .python = "attach(trainer, pack=True)",
      .unit = "% of the ranks' time idle",
      .picture = "Idle time in each step",
      .x = "step",
      .y = "% idle",
      .shuffle = {"shuffle, padding-free"},
      .ours = {"pack=True"}};
  for (int run = 0; run < kRuns; ++run) {
    const Loads packed = Packed(client, lengths, seed + run);
    AddTokens(Shuffled(lengths, /*pads=*/true, seed + run), tokens.shuffle);
    AddTokens(packed, tokens.ours);
    AddIdleTime(Shuffled(lengths, /*pads=*/false, seed + run), waits.shuffle);
    AddIdleTime(packed, waits.ours);
  }
  return {tokens, waits};
}

}  // namespace varibatch::demo
