#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/kernel/sketch.h"
#include "core/plan/draw_context.h"

namespace varibatch {

// A pool whose groups, such as classes or sources, were balanced apart.
struct GroupedPool {
  const Sketch& sketch;
  // Batch after batch.
  std::span<const Index> rows;
  Index batch_size;
  // Places in `rows`, in ascending order.
  std::span<const std::vector<Index>> groups;
  // Swaps the rows at the two lists of places, or returns false.
  std::function<bool(std::span<const Index>, std::span<const Index>)> swap;
};

// Each group leaves an error in each batch's mean, and those add up, so many groups would undo the
// gain. This hands a group's share of one batch, whole, to another batch with an equally large
// share, wherever the errors then cancel better. Each group's own balance stays as it is.
//
// With d_A the sum of a share and o_A that of the rest of batch A, swapping the shares of A and B
// changes the sum of the batches' squared errors by 2 (o_A - o_B).(d_B - d_A).
void CancelErrors(const GroupedPool& problem, const DrawContext& context);

}  // namespace varibatch
