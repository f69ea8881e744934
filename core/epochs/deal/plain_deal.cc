#include "core/epochs/deal/plain_deal.h"

#include <algorithm>
#include <vector>

#include "core/epochs/layout/strata_kernel.h"
#include "core/kernel/tree.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// A uniform value below `bound` other than `taken`.
Index BelowExcept(Random& random, Index bound, Index taken) {
  return (taken + 1 + random.Below(bound - 1)) % bound;
}

// `steps` lies within one epoch of `length` steps, at least 2.
void DealEpoch(std::span<const Index> order, Index length, Random random, StepRange steps,
               Batches& batches) {
  const Index rows = std::ssize(order);
  const Index slots = length * batches.batch_size;
  const Index offset = random.Below(rows);
  const auto position_of = [&](Index slot) {
    return static_cast<Index>((static_cast<__uint128_t>(slot) * rows + offset) / slots);
  };
  const Index first_batch = steps.first % length;
  const Index last_batch = first_batch + steps.size();
  std::vector<Index> inner;
  // A row with two slots may end one stratum and begin the next, so the batches that get a
  // stratum's first and last slots are drawn apart from the others.
  Index closer = -1;
  for (Index stratum = 0; stratum < batches.batch_size; ++stratum) {
    const Index base = stratum * length;
    const bool straddles = stratum > 0 && position_of(base - 1) == position_of(base);
    const Index opener = straddles ? BelowExcept(random, length, closer) : random.Below(length);
    closer = BelowExcept(random, length, opener);
    const auto inner_before = [&](Index batch) {
      return batch - (opener < batch ? 1 : 0) - (closer < batch ? 1 : 0);
    };
    inner.resize(inner_before(last_batch) - inner_before(first_batch));
    Permutation(length - 2, random.Fork(stratum)).Fill(inner_before(first_batch), inner);
    auto next = inner.begin();
    for (Index batch = first_batch; batch < last_batch; ++batch) {
      Index slot = batch == opener ? 0 : length - 1;
      if (batch != opener && batch != closer) slot = 1 + *next++;
      batches.Rows(steps.first + batch - first_batch)[stratum] = position_of(base + slot);
    }
  }
}

class PlainDeal final : public Deal {
 public:
  PlainDeal(const SamplerSetup& setup, Computation& computation) : schedule_(setup.schedule) {
    const Kernel kernel = StrataKernel(setup, computation);
    const Embedding& embedding = kernel.embedding();
    const Target& target = setup.target;
    // An even target's id has the labels, which the order may not depend on.
    const Inputs inputs(kernel.uses_labels() ? embedding.labelled_id() : embedding.id(),
                        target.even() ? std::string() : target.id(), schedule_.batch_size());
    order_ = computation.Share(inputs, [&] {
      Order order{target.Support()};
      OrderByTree(kernel, setup.sketch_form(), {}, schedule_.batch_size(), order.rows, computation);
      return order;
    });
  }

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> /*buckets*/) const override {
    DealEpochs(order_->rows, schedule_, context.sequence().Fork(0), batches);
  }

 private:
  struct Order {
    auto Fields() { return std::tie(rows); }

    Buffer<Index> rows;
  };

  Schedule schedule_;
  std::shared_ptr<const Order> order_;
};

}  // namespace

void DealEpochs(std::span<const Index> order, const Schedule& schedule, const Random& sequence,
                Batches& batches) {
  const Index length = schedule.steps_per_epoch();
  schedule.ForEachEpoch(batches.steps, [&](Index epoch, StepRange steps) {
    if (length == 1) {
      std::ranges::generate(batches.Rows(steps.first),
                            [position = Index{0}]() mutable { return position++; });
    } else {
      DealEpoch(order, length, sequence.Fork(epoch), steps, batches);
    }
  });
  // A pass of its own, so that the cache misses overlap.
  for (Index& index : batches.indices) index = order[index];
}

DealPointer DealPlainly(const SamplerSetup& setup, Computation& computation) {
  return std::make_shared<PlainDeal>(setup, computation);
}

}  // namespace varibatch
