#pragma once

#include <algorithm>
#include <numeric>

#include "core/base/types.h"

namespace varibatch {

// Cuts a batch into groups whose sizes differ by one at most, the larger first.
class GroupSizes {
 public:
  // Of the two counts that come nearest to `group_size`, it takes the one that more world sizes
  // divide, so that groups stay on one rank.
  GroupSizes(Index batch_size, Index group_size) : batch_size_(batch_size) {
    const Index fewer = std::max<Index>(1, batch_size / group_size);
    const Index more = CeilDiv(batch_size, group_size);
    count_ = std::gcd(fewer, batch_size) >= std::gcd(more, batch_size) ? fewer : more;
  }

  Index count() const { return count_; }
  Index larger_count() const { return batch_size_ % count_; }
  // Where a group begins if they lie one after another.
  Index StartOf(Index group) const {
    return group * (batch_size_ / count_) + std::min(group, larger_count());
  }

 private:
  Index batch_size_;
  Index count_;
};

}  // namespace varibatch
