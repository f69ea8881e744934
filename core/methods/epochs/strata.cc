#include "core/methods/epochs/strata.h"

#include "core/kernel/tree.h"
#include "core/methods/epochs/dealer.h"

namespace varibatch {

Strata::Strata(const Kernel& kernel, const SamplerSetup& setup)
    : rows_(setup.target.rows()), schedule_(setup.schedule) {
  const Index count = setup.spec.batch_size;
  if (!setup.target.even()) {
    line_ = Systematic::Stratified(kernel, setup.target, count, setup.job);
    return;
  }
  const Embedding& embedding = kernel.embedding();
  const std::string key = absl::StrCat(
      kernel.uses_labels() ? embedding.labelled_key() : embedding.key(), "/tree:", count);
  order_ = setup.job.Share(key, [&] {
    Order order{Iota(rows_)};
    OrderByTree(kernel, {}, count, order.rows, setup.job);
    return order;
  });
}

void Strata::Draw(const Random& sequence, Batches& batches) const {
  if (order_) {
    DealEpochs(order_->rows, schedule_, sequence, batches);
    return;
  }
  for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
    Random random = sequence.Fork(step);
    line_->Draw(random, batches.Rows(step));
  }
}

}  // namespace varibatch
