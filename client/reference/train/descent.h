#pragma once

#include <functional>

#include "client/reference/train/optimizer.h"
#include "varibatch/client.h"

namespace varibatch::train {

struct Sampling {
  // Its count is ignored.
  v1::StreamBatchesRequest request;
  // Report the model's signals, so that each round follows the gradients of those before.
  bool feedback = false;
  client::ProgressCallback on_progress{};
};

// Trains on batches from the server, and calls `after_step` with each and with its plan.
void Descend(const client::Client& client, Sampling sampling, Model& model,
             const OptimizerOptions& options,
             const std::function<void(const v1::Batch&, const v1::Plan&)>& after_step);

}  // namespace varibatch::train
