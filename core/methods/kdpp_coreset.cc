#include "core/methods/kdpp_coreset.h"

#include "core/base/error.h"
#include "core/kernel/linear_algebra.h"
#include "core/methods/fill/filler.h"
#include "core/methods/repulsive/cells.h"
#include "core/methods/repulsive/dpp.h"

namespace varibatch {
namespace {

// Its default and its range depend on the batch size.
constexpr Option<Index> kCells{.name = "cells"};

class KdppCoreset final : public Sampler {
 public:
  KdppCoreset(const Kernel& kernel, const SamplerSetup& setup, Index cells,
              Computation& computation)
      : batch_size_(setup.spec.batch_size),
        target_(setup.target),
        filler_(kernel, setup, computation),
        cells_(computation.Share({kernel, target_, cells},
                                 [&] { return Cells::Of(kernel, target_, cells, computation); })),
        dpp_(
            {DppOver::kCores, kernel, target_, cells},
            [&] { return Spectrum::OfRows(kernel, cells_->cores, cells_->masses, computation); },
            batch_size_, computation) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    dpp_.Draw(context, batches, [&](Random& random, std::span<Index> rows, Index drawn) {
      for (Index& cell : rows.first(drawn)) cell = cells_->Draw(cell, random);
      return filler_.Fill(random, rows, drawn);
    });
  }

  double work() const override { return Dpp::Work(batch_size_); }
  Index draw_bytes() const override { return dpp_.draw_bytes() + filler_.Bytes(batch_size_); }

  std::optional<Buffer<double>> ExactMarginals(Computation& computation) const override {
    if (dpp_.size() < batch_size_) return std::nullopt;
    const Buffer<double> by_cell = dpp_.Marginals(computation);
    Buffer<double> marginals(target_.rows());
    for (Index cell = 0; cell < cells_->count(); ++cell) {
      for (const Index row : cells_->Members(cell)) {
        marginals[row] = by_cell[cell] * target_.Probability(row) / cells_->masses[cell];
      }
    }
    return marginals;
  }

 private:
  Index batch_size_;
  Target target_;
  Filler filler_;
  std::shared_ptr<const Cells> cells_;
  Dpp dpp_;
};

OptionValues WithCells(const SamplerSetup& setup, Computation& /*computation*/) {
  const Index size = setup.spec.batch_size;
  const Index cells =
      std::min(setup.spec.options.Find(kCells).value_or(std::max<Index>(512, 4 * size)),
               setup.target.rows());
  if (cells < size) {
    Fail(Reason::kInvalidRequest, "cells is ", cells,
         "; a batch takes each row from another cell, ", "so use at least ", size);
  }
  if (cells > kLargestDecomposition) {
    Fail(Reason::kLimitExceeded, "cells is ", cells, ", above the limit of ", kLargestDecomposition,
         "; use fewer cells, a smaller batch or the method poisson_disk");
  }
  return setup.spec.options.With(kCells, cells);
}

SamplerPointer MakeKdppCoreset(const SamplerSetup& setup, Computation& computation) {
  return std::make_shared<KdppCoreset>(setup.kernel(), setup, setup.spec.options.Get(kCells),
                                       computation);
}

}  // namespace

Method KdppCoresetMethod() {
  return {.name = "kdpp_coreset",
          .options = {kCells},
          .default_kernel = KernelType::kCosine,
          .resolve = WithCells,
          .make = MakeKdppCoreset};
}

}  // namespace varibatch
