#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/plan/spec.h"
#include "core/steps/shard.h"

namespace varibatch::server {

// The StreamBatchesRequest message, which defines each field.
struct StreamRequest {
  // So many rows fit a message of 4 MiB, whatever their indices. With parts, half as many.
  static constexpr Index kMostRowsForRank = 262'144;

  // Checks all that does not depend on the dataset; PreparedPlan::Of checks the rest.
  void Validate(Index most_batch_size) const;
  StepRange steps() const;

  std::string dataset;
  SamplerSpec spec;
  // The id of spec.signals, which is looked up when the plan is prepared.
  std::string signals;
  Index start_step = 0;
  std::optional<Index> count;
  Shard shard;
  std::string plan_id;
  bool allow_plan_change = false;
  bool report_mmd = false;
  bool report_progress = false;
  // If set, asked twice a second whether the caller may still read the dataset.
  std::function<bool()> is_allowed{};
};

void ValidateBatchSize(Index batch_size, Index most);

}  // namespace varibatch::server
