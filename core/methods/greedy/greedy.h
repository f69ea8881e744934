#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/kernel/points.h"
#include "core/methods/filler.h"
#include "core/plan/sampler.h"
#include "core/plan/systematic.h"

namespace varibatch {

constexpr Option<Index> kGreedyPool{
    .name = "pool", .usual = 8, .lowest = 1, .highest = Index{1} << 32};

// A method that is deterministic given its candidates. Each step has a fresh pool of them, drawn
// from the target. A pool that covers the target's support gives the textbook algorithm, with ties
// going to the lowest row. T is the precision of the kernel values.
template <typename T>
class Greedy : public Sampler {
 public:
  void Draw(const DrawContext& context, Batches& batches) const final;
  double work() const final;
  std::optional<Buffer<double>> ExactMarginals(Job& job) const final;

 protected:
  Greedy(const Kernel& kernel, const SamplerSetup& setup);

  // Sets the first of `chosen` to places among the candidates, best first, and returns how many.
  virtual Index Select(std::span<const Index> rows, const Points<T>& candidates,
                       std::span<Index> chosen) const = 0;

  const Kernel& kernel() const { return kernel_; }

 private:
  struct Pool {
    Buffer<Index> rows;
    Points<T> points;
  };
  Pool Gather(Buffer<Index> rows) const;
  Pool DrawPool(Random& random) const;

  Kernel kernel_;
  Index batch_size_;
  Index pool_size_;
  Filler filler_;
  // Set if the pool covers the support.
  std::shared_ptr<const Pool> everything_;
  // Otherwise set if the target is uneven.
  std::shared_ptr<const Systematic> line_;
};

}  // namespace varibatch
