#include "core/plan/sampler.h"

#include <algorithm>

namespace varibatch {

Batches DrawRows(const Sampler& sampler, StepRange steps, Index batch_size,
                 const DrawContext& context) {
  Batches batches(steps, batch_size);
  if (!sampler.PoolOf(steps.first)) {
    sampler.Draw(context, batches);
    return batches;
  }
  for (Index step = steps.first; step < steps.last;) {
    Batches pool(sampler.PoolOf(step).value(), batch_size);
    sampler.Draw(context, pool);
    for (; step < std::min(steps.last, pool.steps.last); ++step) {
      std::ranges::copy(pool.Rows(step), batches.Rows(step).begin());
      batches.filled[step - steps.first] = pool.filled[step - pool.steps.first];
    }
  }
  return batches;
}

}  // namespace varibatch
