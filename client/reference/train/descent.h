#pragma once

#include <functional>

#include "client/reference/train/optimizer.h"
#include "client/reference/train/served_rows.h"
#include "varibatch/client.h"

namespace varibatch::train {

struct Sampling {
  ServedRows rows;
  v1::SamplerSpec spec;
  // Report the model's signals, so that each round follows those of the rounds before.
  bool feedback = false;
  client::ProgressCallback on_progress{};
};

// Trains on batches from the server, and calls `after_step` with each, numbered as the task's
// rows, and with its plan.
void Descend(const client::Client& client, const Sampling& sampling, Model& model,
             const OptimizerOptions& options,
             const std::function<void(const v1::Batch&, const v1::Plan&)>& after_step);

}  // namespace varibatch::train
