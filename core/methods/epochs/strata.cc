#include "core/methods/epochs/strata.h"

#include "core/kernel/tree.h"
#include "core/methods/epochs/class_strata.h"
#include "core/methods/epochs/counted_deal.h"
#include "core/methods/epochs/dealer.h"
#include "core/methods/epochs/reshuffle.h"

namespace varibatch {
namespace {

// Needs no table of the epoch: each step is computed by itself.
class PlainDeal final : public Deal {
 public:
  PlainDeal(const SamplerSetup& setup, Job& job) : schedule_(setup.schedule) {
    const Kernel kernel = StrataKernel(setup, job);
    const Embedding& embedding = kernel.embedding();
    const Target& target = setup.target;
    // An even target's id has the labels, which the order may not depend on.
    const Inputs inputs(kernel.uses_labels() ? embedding.labelled_id() : embedding.id(),
                        target.even() ? std::string() : target.id(), schedule_.batch_size());
    order_ = job.Share(inputs, [&] {
      Order order{target.Support()};
      OrderByTree(kernel, setup.sketch_form(), {}, schedule_.batch_size(), order.rows, job);
      return order;
    });
  }

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> /*blocks*/) const override {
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

bool IsPlainEpoch(const SamplerSetup& setup) {
  return setup.target.level() && setup.spec.target.kind != TargetKind::kBalanced &&
         setup.target.sources() == nullptr && setup.distinct.empty();
}

DealPointer DealStrata(const SamplerSetup& setup, Job& job) {
  if (IsPlainEpoch(setup) && setup.length == nullptr && setup.dataset->has_features()) {
    return std::make_shared<PlainDeal>(setup, job);
  }
  return DealByCounts(setup, Stratify::kYes, nullptr, job);
}

SamplerPointer DrawStrata(const SamplerSetup& setup, Job& job) {
  const bool has_strata =
      setup.dataset->has_features() || StrataFollowClasses(setup) || setup.length != nullptr;
  if (!has_strata && IsPlainEpoch(setup)) return MakeReshuffle(setup);
  return std::make_shared<DealtSampler>(DealStrata(setup, job), setup.spec.batch_size);
}

}  // namespace varibatch
