#include "core/methods/fill/filler.h"

#include <limits>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/kernel/points.h"
#include "core/simd/arg_max.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Index CandidateCount(Index missing) { return missing + std::min<Index>(3 * missing + 16, 1024); }

}  // namespace

Filler::Filler(const Kernel& kernel, const SamplerSetup& setup, Computation& computation)
    : kernel_(kernel.ForDistances(computation)), target_(setup.target) {
  const Index size = setup.spec.batch_size;
  computation.RequireBatchWork(kernel.work() * size * CandidateCount(size),
                               "use a smaller batch or the method herded_epochs");
}

Index Filler::Bytes(Index batch_size) const {
  return Points<float>::Bytes(CandidateCount(batch_size) + batch_size,
                              kernel_.embedding().dimensions() + 2 * Panels<float>::kWidth);
}

Index Filler::Fill(Random& random, std::span<Index> rows, Index kept) const {
  const Index missing = std::ssize(rows) - kept;
  if (missing == 0) return 0;
  const absl::flat_hash_set<Index> present(rows.begin(), rows.begin() + kept);
  const Permutation order(target_.support_size(), Random(random.Bits()));
  std::vector<Index> others;
  for (Index i = 0; i < target_.support_size() && std::ssize(others) < CandidateCount(missing);
       ++i) {
    if (const Index row = target_.SupportRow(order(i)); !present.contains(row))
      others.push_back(row);
  }

  const KernelForm& form = kernel_.form();
  const Points<float> candidates(kernel_.embedding(), others);
  // The squared distance to the batch, in the kernel's feature space, is own + nearest.
  std::vector<float> own(candidates.padded(), -kInfinity);
  std::vector<float> nearest(candidates.padded(), 1e30F);
  for (Index j = 0; j < candidates.count(); ++j) own[j] = candidates.Diagonal(form, j);
  Buffer<float> values(Panels<float>::kWidth, candidates.padded());
  const auto approach = [&](const Points<float>& points, Index first, Index last) {
    KernelRows(form, PointRange(points, first, last), PointRange(candidates), values.data());
    for (Index i = first; i < last; ++i) {
      const float diagonal = points.Diagonal(form, i);
      const float* value = &values[(i - first) * candidates.padded()];
      for (Index j = 0; j < candidates.count(); ++j) {
        nearest[j] = std::min(nearest[j], diagonal - 2 * value[j]);
      }
    }
  };
  const Points<float> batch(kernel_.embedding(), rows.first(kept));
  for (Index first = 0; first < kept; first += Panels<float>::kWidth) {
    approach(batch, first, std::min(kept, first + Panels<float>::kWidth));
  }
  for (Index& row : rows.subspan(kept)) {
    const Index farthest = ArgMax(own.data(), 1, nearest.data(), candidates.padded());
    row = others[farthest];
    own[farthest] = -kInfinity;
    approach(candidates, farthest, farthest + 1);
  }
  return missing;
}

}  // namespace varibatch
