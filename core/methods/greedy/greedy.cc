#include "core/methods/greedy/greedy.h"

#include <vector>

#include "core/estimate/systematic.h"
#include "core/methods/fill/filler.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

template <typename T>
class Greedy final : public Sampler {
 public:
  Greedy(const RuleFactory<T>& make_rule, const SamplerSetup& setup, Computation& computation)
      : batch_size_(setup.spec.batch_size),
        pool_size_(std::min(setup.spec.options.Get(kGreedyPool) * batch_size_,
                            setup.target.support_size())),
        work_(GreedyWork<T>(setup.kernel(), batch_size_, pool_size_)),
        target_(setup.target),
        filler_(setup.kernel(), setup, computation) {
    computation.RequireBatchWork(work_, "use a smaller batch or pool, or herded_epochs");
    rule_ = make_rule();
    if (pool_size_ == target_.support_size()) {
      everything_ = computation.Share({rule_->kernel().embedding(), target_},
                                      [&] { return Gather(target_.Support()); });
    } else if (!target_.level()) {
      line_ = Systematic::Unordered(target_, pool_size_, computation);
    }
  }

  void Draw(const DrawContext& context, Batches& batches) const override {
    const auto after_pick = [&](Index /*place*/, const auto& /*exclude*/) {
      context.ThrowIfCancelled();
    };
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      Random random = context.sequence().Fork(step);
      const Candidates fresh = everything_ ? Candidates() : DrawPool(random);
      const Candidates& pool = everything_ ? *everything_ : fresh;
      const std::span<Index> rows = batches.Rows(step);
      const Index selected = rule_->Choose({pool.rows, pool.points, rows, {}, after_pick});
      for (Index& place : rows.first(selected)) place = pool.rows[place];
      batches.filled[step - batches.steps.first] = filler_.Fill(random, rows, selected);
    }
  }

  void Report(Approximation& approximation) const override { rule_->Report(approximation); }
  double work() const override { return work_; }
  Index draw_bytes() const override {
    const Index gathered = everything_ ? 0 : rule_->kernel().embedding().dimensions() + 2;
    return Points<T>::Bytes(pool_size_, gathered + rule_->ValuesForCandidate(batch_size_)) +
           filler_.Bytes(batch_size_);
  }

  std::optional<Buffer<double>> ExactMarginals(Computation& /*computation*/) const override {
    if (!everything_) return std::nullopt;
    std::vector<Index> places(batch_size_);
    if (rule_->Choose({everything_->rows, everything_->points, places}) < batch_size_)
      return std::nullopt;
    Buffer<double> marginals(target_.rows());
    for (const Index place : places) marginals[everything_->rows[place]] = 1;
    return marginals;
  }

 private:
  struct Candidates {
    Buffer<Index> rows;
    Points<T> points;
  };

  Candidates Gather(Buffer<Index> rows) const {
    Points<T> points(rule_->kernel().embedding(), rows);
    return {std::move(rows), std::move(points)};
  }

  Candidates DrawPool(Random& random) const {
    Buffer<Index> rows(pool_size_);
    if (line_) {
      line_->Draw(random, rows);
      random.Shuffle<Index>(rows);
    } else {
      Permutation(target_.support_size(), Random(random.Bits())).Fill(0, rows);
      for (Index& row : rows) row = target_.SupportRow(row);
    }
    return Gather(std::move(rows));
  }

  Index batch_size_;
  Index pool_size_;
  double work_;
  Target target_;
  Filler filler_;
  std::shared_ptr<const GreedyRule<T>> rule_;
  // Set if the pool covers the support.
  std::shared_ptr<const Candidates> everything_;
  // Otherwise set if the support's rows are not equally likely.
  std::shared_ptr<const Systematic> line_;
};

}  // namespace

template <typename T>
SamplerPointer MakeGreedySampler(const RuleFactory<T>& make_rule, const SamplerSetup& setup,
                                 Computation& computation) {
  return std::make_shared<Greedy<T>>(make_rule, setup, computation);
}

template SamplerPointer MakeGreedySampler(const RuleFactory<float>&, const SamplerSetup&,
                                          Computation&);
template SamplerPointer MakeGreedySampler(const RuleFactory<double>&, const SamplerSetup&,
                                          Computation&);

}  // namespace varibatch
