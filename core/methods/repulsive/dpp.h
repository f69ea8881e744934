#pragma once

#include <functional>
#include <memory>

#include "core/kernel/points.h"
#include "core/methods/repulsive/eigenvector_choice.h"
#include "core/methods/repulsive/projection_dpp.h"
#include "core/plan/sampler.h"

namespace varibatch {

// What a spectrum's rows are, as an input of it.
enum class DppOver : bool { kRows, kCores };

// The exact k-DPP over a spectrum's rows. Above the spectrum's rank no set has any probability, so
// it draws as many rows as the rank. Thread-safe.
class Dpp {
 public:
  // `inputs` are those of the spectrum that `decompose` gives.
  Dpp(const Inputs& inputs, const std::function<Spectrum()>& decompose, Index batch_size,
      Computation& computation);

  // For each step, sets the first rows and calls finish(random, rows, how many are set), which
  // returns the number of filled rows.
  using Finish = std::function<Index(Random&, std::span<Index>, Index)>;
  void Draw(const DrawContext& context, Batches& batches, const Finish& finish) const;

  Buffer<double> Marginals(Computation& computation) const;

  const Spectrum& spectrum() const { return *spectrum_; }
  Index size() const { return size_; }
  Index draw_bytes() const { return Points<float>::Bytes(size_, size_ + 160); }
  static double Work(Index size) { return (3e4 + 3.0 * size * size) * size; }

 private:
  std::shared_ptr<const Spectrum> spectrum_;
  Index size_;
  std::shared_ptr<const RowProposals> proposals_;
  std::shared_ptr<const EigenvectorChoice> choice_;
};

}  // namespace varibatch
