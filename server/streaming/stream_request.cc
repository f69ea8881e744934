#include "server/streaming/stream_request.h"

#include <limits>

#include "core/base/error.h"
#include "core/plan/plan.h"

namespace varibatch::server {

void ValidateBatchSize(Index batch_size, Index most) {
  if (batch_size < 1) {
    Fail(Reason::kInvalidRequest, "batch_size is ", batch_size, "; it must be at least 1");
  }
  if (batch_size > most) {
    Fail(Reason::kLimitExceeded, "batch_size is ", batch_size, ", above the limit of ", most,
         "; use smaller batches, or raise --max-batch-size");
  }
}

void Shard::Validate() const {
  RequireRange("world_size", world_size, 1, std::numeric_limits<int32_t>::max());
  RequireRange("rank", rank, 0, world_size - 1);
}

void StreamRequest::Validate(Index most_batch_size) const {
  const Index size = spec.batch_size;
  const Index world_size = shard.world_size;
  ValidateBatchSize(size, most_batch_size);
  shard.Validate();
  if (size % world_size != 0) {
    const Index below = size - size % world_size;
    Fail(Reason::kInvalidRequest, "batch_size ", size, " is not divisible by world_size ",
         world_size, "; use ", below > 0 ? absl::StrCat(below, " or ") : "", below + world_size);
  }
  if (size / world_size > kMostRowsForRank) {
    Fail(Reason::kLimitExceeded, "each rank would get ", size / world_size,
         " rows a step, and a message holds ", kMostRowsForRank,
         "; use more ranks or smaller batches");
  }
  RequireRange("start_step", start_step, 0, Plan::kStepLimit - 1);
  RequireRange("count", count.value_or(0), 0, Plan::kStepLimit - start_step);
}

StepRange StreamRequest::steps() const {
  return {start_step, count ? start_step + *count : Plan::kStepLimit};
}

}  // namespace varibatch::server
