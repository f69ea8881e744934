#include "core/methods/epochs/strata.h"

#include "core/kernel/tree.h"
#include "core/methods/epochs/class_strata.h"
#include "core/methods/epochs/counted_deal.h"
#include "core/methods/epochs/dealer.h"
#include "core/methods/epochs/first_revision.h"
#include "core/methods/epochs/reshuffle.h"

namespace varibatch {
namespace {

// Needs no table of the epoch: each step is computed by itself.
class PlainDeal final : public Deal {
 public:
  explicit PlainDeal(const SamplerSetup& setup) : schedule_(setup.schedule) {
    const Kernel kernel = StrataKernel(setup);
    const Embedding& embedding = kernel.embedding();
    const Target& target = setup.target;
    const std::string key =
        absl::StrCat(kernel.uses_labels() ? embedding.labelled_key() : embedding.key(), "/",
                     target.even() ? "" : target.key(), "/tree:", schedule_.batch_size(),
                     Sketch::KeyOf(setup.sketch_form()));
    order_ = setup.job.Share(key, [&] {
      Order order{target.Support()};
      OrderByTree(kernel, setup.sketch_form(), {}, schedule_.batch_size(), order.rows, setup.job);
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
  if (setup.as_first_released) return setup.target.even();
  return setup.target.level() && setup.spec.target.kind != TargetKind::kBalanced &&
         setup.scope.sources == nullptr && setup.scope.distinct.empty();
}

DealPointer DealStrata(const SamplerSetup& setup) {
  if (IsPlainEpoch(setup) && setup.scope.length == nullptr && setup.dataset.has_features()) {
    return std::make_shared<PlainDeal>(setup);
  }
  return setup.as_first_released ? DealStrataAfresh(setup) : DealByCounts(setup, Stratify::kYes);
}

SamplerPointer DrawStrata(const SamplerSetup& setup) {
  const bool has_strata =
      setup.dataset.has_features() || StrataFollowClasses(setup) || setup.scope.length != nullptr;
  if (!has_strata && IsPlainEpoch(setup)) return MakeReshuffle(setup);
  return std::make_shared<DealtSampler>(DealStrata(setup), setup.spec.batch_size);
}

}  // namespace varibatch
