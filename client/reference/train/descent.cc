#include "client/reference/train/descent.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "varibatch/feedback_stream.h"

namespace varibatch::train {

void Descend(const client::Client& client, const Sampling& sampling, Model& model,
             const OptimizerOptions& options,
             const std::function<void(const v1::Batch&, const v1::Plan&)>& after_step) {
  v1::StreamBatchesRequest request = sampling.rows.Request(sampling.spec);
  request.set_count(options.steps);
  Optimizer optimizer(model, options);
  const auto train_on = [&](auto stream) {
    while (const v1::Batch* served = stream.Next()) {
      const v1::Batch batch = sampling.rows.Renumbered(*served);
      optimizer.Step({batch.indices(), batch.weights()});
      if constexpr (requires { stream.Report({}); }) {
        // A run that has diverged is the caller's to report, from its loss.
        const std::span<const float> signals = model.signals();
        if (std::ranges::all_of(signals, [](float x) { return std::isfinite(x); })) {
          stream.Report(signals);
        }
      }
      after_step(batch, stream.plan());
    }
  };
  if (!sampling.feedback) return train_on(client.Batches(request, sampling.on_progress));
  std::random_device entropy;
  const std::string job = absl::StrCat("train-", absl::Hex(entropy()), absl::Hex(entropy()));
  train_on(client::FeedbackStream(client, request, job, sampling.on_progress));
}

}  // namespace varibatch::train
