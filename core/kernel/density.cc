#include "core/kernel/density.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "core/kernel/pair_sample.h"
#include "core/kernel/sketch.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {

Kernel DensityKernel(const std::shared_ptr<const Dataset>& dataset, std::optional<double> bandwidth,
                     Computation& computation) {
  if (!bandwidth) {
    const Embedding embedding(dataset, true, false, computation);
    const double near =
        PairSample::Of(embedding, computation)->Quantile(0.05, [](const auto& pair) {
          return pair.squared_distance;
        });
    bandwidth = near > 0 ? std::sqrt(near) / 2 / embedding.scale() : 1;
  }
  return {dataset, {KernelType::kRbf, bandwidth, false, 0}, KernelType::kRbf, computation};
}

Buffer<double> Density(const Kernel& kernel, std::span<const int32_t> among,
                       Computation& computation) {
  constexpr Index kRowsAtOnce = 32;
  const Dataset& dataset = kernel.dataset();
  const Index count = among.empty() ? dataset.rows() : std::ssize(among);
  std::vector<Index> others(std::min<Index>(count, 4096));
  computation.RequireWork(100.0 * dataset.rows() * std::ssize(others),
                          "use fewer rows or another target");
  Permutation(count, Random(0)).Fill(0, others);
  for (Index& other : others) other = among.empty() ? other : among[other];
  std::ranges::sort(others);
  const auto sketch = Sketch::Of(kernel.embedding(), computation);
  const Points<float> reference = sketch->Gather(dataset, others);
  const std::vector<float> ones(others.size(), 1);

  Buffer<double> density(dataset.rows());
  computation.ParallelFor("estimating density", dataset.rows(), 1024, [&](Index begin, Index end) {
    Buffer<float> values(kRowsAtOnce, reference.padded());
    for (Index first = begin; first < end; first += kRowsAtOnce) {
      std::vector<Index> rows(std::min(kRowsAtOnce, end - first));
      std::iota(rows.begin(), rows.end(), first);
      const Points<float> points = sketch->Gather(dataset, rows);
      KernelRows(kernel.form(), PointRange(points), PointRange(reference), values.data());
      for (const Index row : rows) {
        float* value = &values[(row - first) * reference.padded()];
        const auto self = std::ranges::equal_range(others, row);
        if (!self.empty()) value[self.begin() - others.begin()] = 0;
        density[row] = Dot(value, ones.data(), reference.count()) /
                       std::max<double>(1, reference.count() - std::ssize(self));
      }
    }
  });
  return density;
}

}  // namespace varibatch
