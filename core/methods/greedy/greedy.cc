#include "core/methods/greedy/greedy.h"

#include "core/simd/permutation.h"

namespace varibatch {
namespace {

Index PoolSize(const SamplerSetup& setup) {
  const Index pool = setup.spec.options.Get(kGreedyPool);
  return std::min(pool * setup.spec.batch_size, setup.target.support_size());
}

}  // namespace

template <typename T>
Greedy<T>::Greedy(const Kernel& kernel, const SamplerSetup& setup)
    : kernel_(kernel),
      batch_size_(setup.spec.batch_size),
      pool_size_(PoolSize(setup)),
      filler_(kernel, setup) {
  const Target& target = setup.target;
  setup.job.RequireBatchWork(Greedy::work(), "use a smaller batch or pool, or herded_epochs");
  if (pool_size_ == target.support_size()) {
    everything_ = setup.job.Share(
        absl::StrCat(kernel.embedding().key(), "/", target.key(), "/points:", sizeof(T)),
        [&] { return Gather(target.Support()); });
  } else if (!target.even()) {
    line_ = Systematic::Unordered(target, pool_size_, setup.job);
  }
}

template <typename T>
Greedy<T>::Pool Greedy<T>::Gather(Buffer<Index> rows) const {
  Points<T> points(kernel_.embedding(), rows);
  return {std::move(rows), std::move(points)};
}

template <typename T>
Greedy<T>::Pool Greedy<T>::DrawPool(Random& random) const {
  Buffer<Index> rows(pool_size_);
  if (line_) {
    line_->Draw(random, rows);
    random.Shuffle<Index>(rows);
  } else {
    Permutation(kernel_.dataset().rows(), Random(random.Bits())).Fill(0, rows);
  }
  return Gather(std::move(rows));
}

template <typename T>
void Greedy<T>::Draw(const DrawContext& context, Batches& batches) const {
  for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
    context.ThrowIfCancelled();
    Random random = context.sequence().Fork(step);
    const Pool fresh = everything_ ? Pool() : DrawPool(random);
    const Pool& pool = everything_ ? *everything_ : fresh;
    const std::span<Index> rows = batches.Rows(step);
    const Index selected = Select(pool.rows, pool.points, rows);
    for (Index& place : rows.first(selected)) place = pool.rows[place];
    batches.filled[step - batches.steps.first] = filler_.Fill(random, rows, selected);
  }
}

template <typename T>
double Greedy<T>::work() const {
  return (kernel_.work() + batch_size_ / 2.0) * batch_size_ * pool_size_ * sizeof(T) / 2;
}

template <typename T>
std::optional<Buffer<double>> Greedy<T>::ExactMarginals(Job& /*job*/) const {
  if (!everything_) return std::nullopt;
  std::vector<Index> places(batch_size_);
  if (Select(everything_->rows, everything_->points, places) < batch_size_) return std::nullopt;
  Buffer<double> marginals(kernel_.dataset().rows());
  for (const Index place : places) marginals[everything_->rows[place]] = 1;
  return marginals;
}

template class Greedy<float>;
template class Greedy<double>;

}  // namespace varibatch
