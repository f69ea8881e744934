#pragma once

#include <vector>

#include "client/reference/compare/comparison.h"
#include "client/reference/train/served_rows.h"
#include "varibatch/client.h"

namespace varibatch::compare {

struct LengthOptions {
  train::ServedRows rows;
  Index steps = 0;
  int32_t world_size = 1;
  uint64_t first_seed = 0;
  Index seeds = 0;
  ShowStage on_progress;
};

// Draws each method's batches on every rank, and pads each micro-batch to its longest row. A run
// has one checkpoint, whose metrics are
//   padding       the share of the padded tokens that are padding,
//   spread        the standard deviation of a step's own tokens, over their mean,
//   waiting       the share of the ranks' time that is lost to the slowest, going by padded tokens,
//   largest_part  the most padded tokens in a micro-batch.
// The first method must be the reshuffle. Grouping by length is added as the last.
Comparison CompareLengths(const client::Client& client, std::span<const Index> lengths,
                          std::vector<MethodResult> methods, const LengthOptions& options);

}  // namespace varibatch::compare
