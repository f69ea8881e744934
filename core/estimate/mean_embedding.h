#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/kernel/kernel.h"
#include "core/kernel/points.h"
#include "core/plan/target.h"

// The mean embedding of a target q is z(x) = sum_y q(y) k(x, y). Values are in the kernel's form,
// without its unit.
namespace varibatch {

// Evaluates z anywhere. It is exact for the cosine and linear kernels, and for rbf within a budget
// of some ten seconds; beyond that, a stratified sample of at least 4,096 rows stands in for q.
class MeanEmbedder {
 public:
  // `places` is how many evaluations are planned.
  MeanEmbedder(const Kernel& kernel, const Target& target, Index places, Computation& computation);

  // How many rows stand for q, and the multiply-adds that each costs with rbf.
  static Index ReferenceSize(const Kernel& kernel, const Target& target, Index places);
  static double PairWork(const Kernel& kernel, Index places);

  // gather(first, last) gives those of the `count` places.
  Buffer<double> At(Index count, const std::function<Points<double>(Index, Index)>& gather,
                    Computation& computation) const;
  Buffer<double> AtRows(std::span<const Index> rows, Computation& computation) const;

  // The mean of z over q, from its value at every row.
  double SquaredNorm(std::span<const double> by_row) const;
  // 0 if exact.
  Index reference_rows() const { return sampled_ ? std::ssize(rows_) : 0; }

 private:
  void ChooseReference(const Target& target, Index places, Computation& computation);
  void Average(Computation& computation);
  void Evaluate(const Points<double>& places, double* out) const;

  Kernel kernel_;
  // What stands for q, in order of class.
  bool sampled_ = false;
  std::vector<Index> rows_;
  std::vector<double> weights_;
  // For rbf, those rows. Otherwise their mean and their weight by class say everything.
  Points<double> reference_;
  std::vector<double> mean_;
  std::vector<double> class_weights_;
};

// z at every row.
struct MeanEmbedding {
  static std::shared_ptr<const MeanEmbedding> Of(const Kernel& kernel, const Target& target,
                                                 Computation& computation);

  void Report(Approximation& approximation) const {
    if (reference_rows > 0) approximation.reference_rows = reference_rows;
  }

  auto Fields() { return std::tie(values, squared_norm, reference_rows); }

  Buffer<double> values;
  double squared_norm = 0;
  Index reference_rows = 0;
};

}  // namespace varibatch
