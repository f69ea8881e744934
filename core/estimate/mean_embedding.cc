#include "core/estimate/mean_embedding.h"

#include <numeric>

#include "core/estimate/systematic.h"

namespace varibatch {
namespace {

// The share of the pairs of rows whose kernel value need be computed.
double NonzeroShare(const Kernel& kernel) {
  if (!kernel.separates_classes()) return 1;
  double pairs = 0;
  for (const Index size : kernel.dataset().labels.sizes) pairs += 1.0 * size * size;
  return pairs / kernel.dataset().rows() / kernel.dataset().rows();
}

}  // namespace

MeanEmbedder::MeanEmbedder(const Kernel& kernel, const Target& target, Index places,
                           Computation& computation)
    : kernel_(kernel) {
  ChooseReference(target, places, computation);
  if (kernel.form().gaussian) {
    reference_ = Points<double>(kernel.embedding(), rows_);
  } else {
    Average(computation);
  }
}

double MeanEmbedder::PairWork(const Kernel& kernel, Index places) {
  return kernel.work() * places * NonzeroShare(kernel);
}

Index MeanEmbedder::ReferenceSize(const Kernel& kernel, const Target& target, Index places) {
  constexpr double kBudget = 3.2e11;
  constexpr double kMostValues = 1 << 27;
  if (!kernel.form().gaussian) return target.support_size();
  const double affordable =
      std::min(kBudget / PairWork(kernel, places), kMostValues / kernel.work());
  return std::min(target.support_size(), std::max<Index>(4096, static_cast<Index>(affordable)));
}

void MeanEmbedder::ChooseReference(const Target& target, Index places, Computation& computation) {
  const Index size = ReferenceSize(kernel_, target, places);
  if (kernel_.form().gaussian) {
    computation.RequireWork(2 * PairWork(kernel_, places) * size,
                            "use fewer rows or the cosine kernel");
  }
  sampled_ = size < target.support_size();
  rows_.resize(size);
  Buffer<double> marginals;
  if (sampled_) {
    const auto line = Systematic::Stratified(kernel_, target, size, computation);
    Random random(0);
    line->Draw(random, rows_);
    marginals = line->Marginals(target.rows());
  } else {
    std::ranges::copy(target.Support(), rows_.begin());
  }
  std::ranges::stable_sort(rows_, {}, [&](Index row) { return kernel_.dataset().ClassOf(row); });
  for (const Index row : rows_) {
    weights_.push_back(target.Probability(row) / (sampled_ ? marginals[row] : 1));
  }
}

void MeanEmbedder::Average(Computation& computation) {
  mean_.resize(kernel_.embedding().dimensions());
  class_weights_.resize(std::max<Index>(1, kernel_.dataset().labels.class_count()));
  std::vector<float> vector(mean_.size());
  for (size_t i = 0; i < rows_.size(); ++i) {
    if (i % 65536 == 0) computation.ThrowIfCancelled();
    kernel_.embedding().Get(rows_[i], vector.data());
    for (size_t t = 0; t < mean_.size(); ++t) mean_[t] += weights_[i] * vector[t];
    class_weights_[kernel_.dataset().ClassOf(rows_[i])] += weights_[i];
  }
}

void MeanEmbedder::Evaluate(const Points<double>& places, double* out) const {
  constexpr Index kColumns = 64;
  const KernelForm& form = kernel_.form();
  Buffer<double> values(places.padded(), kColumns);
  if (!form.gaussian) {
    Products<double>({mean_.data(), 0}, 1, places.panels, values.data());
    for (Index i = 0; i < places.count(); ++i) {
      out[i] = form.gain * values[i] +
               form.same_class * class_weights_[static_cast<Index>(places.classes[i])];
    }
    return;
  }
  Index begin = 0;
  Index end = reference_.count();
  if (kernel_.separates_classes()) {
    const auto [lowest, highest] = std::ranges::minmax(places.classes.Slice(0, places.count()));
    const auto classes = reference_.classes.Slice(0, end);
    begin = (std::ranges::lower_bound(classes, lowest) - classes.begin()) / kColumns * kColumns;
    end = std::ranges::upper_bound(classes, highest) - classes.begin();
  }
  for (Index first = begin; first < end; first += kColumns) {
    const PointRange range(reference_, first, std::min(end, first + kColumns));
    KernelRows(form, PointRange(places), range, values.data());
    for (Index i = 0; i < places.count(); ++i) {
      out[i] += std::inner_product(&weights_[first], weights_.data() + range.last,
                                   &values[i * range.padded()], 0.0);
    }
  }
}

Buffer<double> MeanEmbedder::At(Index count,
                                const std::function<Points<double>(Index, Index)>& gather,
                                Computation& computation) const {
  Buffer<double> values(count);
  computation.ParallelFor("embedding the target", count, 96, [&](Index first, Index last) {
    Evaluate(gather(first, last), &values[first]);
  });
  return values;
}

Buffer<double> MeanEmbedder::AtRows(std::span<const Index> rows, Computation& computation) const {
  // Places of one class need only the reference rows of that class.
  Buffer<Index> order = Iota(std::ssize(rows));
  std::ranges::stable_sort(order, {}, [&](Index i) { return kernel_.dataset().ClassOf(rows[i]); });
  const auto gather = [&](Index first, Index last) {
    std::vector<Index> some;
    for (const Index i : order.Slice(first, last)) some.push_back(rows[i]);
    return Points<double>(kernel_.embedding(), some);
  };
  const Buffer<double> sorted = At(order.size(), gather, computation);
  Buffer<double> values(order.size());
  for (Index i = 0; i < order.size(); ++i) values[order[i]] = sorted[i];
  return values;
}

double MeanEmbedder::SquaredNorm(std::span<const double> by_row) const {
  double sum = 0;
  for (size_t i = 0; i < rows_.size(); ++i) sum += weights_[i] * by_row[rows_[i]];
  return sum;
}

std::shared_ptr<const MeanEmbedding> MeanEmbedding::Of(const Kernel& kernel, const Target& target,
                                                       Computation& computation) {
  return computation.Share({kernel, target}, [&] {
    const MeanEmbedder embedder(kernel, target, target.rows(), computation);
    Buffer<double> values = embedder.AtRows(Iota(target.rows()), computation);
    const double squared_norm = embedder.SquaredNorm(values);
    return MeanEmbedding{std::move(values), squared_norm, embedder.reference_rows()};
  });
}

}  // namespace varibatch
