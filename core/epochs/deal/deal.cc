#include "core/epochs/deal/deal.h"

namespace varibatch {

void DealtSampler::Draw(const DrawContext& context, Batches& batches) const {
  deal_->Draw(context, batches, {});
  const Random positions = context.sequence().Fork(1);
  for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
    Random random = positions.Fork(step);
    ShuffleOwnRows(random, batches, step);
  }
}

void ShuffleOwnRows(Random& random, Batches& batches, Index step) {
  const Index filled = batches.filled[step - batches.steps.first];
  random.Shuffle(batches.Rows(step).first(batches.batch_size - filled));
}

}  // namespace varibatch
