#pragma once

#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/kernel/points.h"

namespace varibatch {

// Some near rows, each of which is both a candidate and a row to be covered. It keeps each one's
// similarity to its nearest chosen row, and tells what a candidate would add to their weighted sum.
// For one thread at a time.
class CoverCell {
 public:
  // Where it keeps similarities. It needs room for one row of them, and more makes it faster.
  struct LinkRoom {
    std::span<int32_t> places;
    std::span<float> values;
  };

  CoverCell(const KernelForm& form, Points<float> points, Buffer<float> weights, LinkRoom room);

  // How many chosen rows it has taken account of.
  Index known() const { return known_; }
  // Takes account of the others among the first `count`, and says whether any row is now covered
  // better. `helpers` may be null.
  bool CatchUp(const Points<float>& chosen, Index count, ThreadPool* helpers);

  // Every candidate's gain. Call it once, before Gain.
  void FirstGains(std::span<float> gains);
  // It never rises.
  float Gain(Index candidate);

 private:
  // The rows that a candidate covers better than any chosen row does. They only get fewer.
  struct Links {
    Index first = -1;
    Index count = 0;
  };

  // As KernelRows. A linear kernel's values are made to fall with distance, as the others' do.
  void Similarities(const PointRange<float>& from, Index first, Index last, float* out) const;
  float LinkAndSum(Index candidate, const float* similarities);
  float PruneAndSum(int32_t* places, float* values, Index& count) const;

  KernelForm form_;
  Points<float> points_;
  Buffer<float> weights_;
  // By place. Infinite past the last row.
  Buffer<float> covered_;
  Index known_ = 0;
  std::vector<Links> links_;
  // The links one after another, and then room for one candidate's.
  LinkRoom room_;
  Index linked_ = 0;
};

}  // namespace varibatch
