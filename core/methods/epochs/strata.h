#pragma once

#include <memory>

#include "core/plan/sampler.h"
#include "core/plan/systematic.h"

namespace varibatch {

// k cells of similar rows, with equal shares of the target.
class Strata {
 public:
  Strata(const Kernel& kernel, const SamplerSetup& setup);

  // Position j of each batch gets a row of cell j. With an even target, epochs hold every row.
  void Draw(const Random& sequence, Batches& batches) const;
  // Empty with an even target.
  Buffer<double> Marginals() const { return line_ ? line_->Marginals(rows_) : Buffer<double>(); }

 private:
  struct Order {
    auto Fields() { return std::tie(rows); }

    Buffer<Index> rows;
  };

  Index rows_;
  Schedule schedule_;
  // The first with an even target, otherwise the second.
  std::shared_ptr<const Order> order_;
  std::shared_ptr<const Systematic> line_;
};

}  // namespace varibatch
