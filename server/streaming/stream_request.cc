#include "server/streaming/stream_request.h"

#include "core/base/error.h"
#include "core/plan/common_options.h"
#include "core/plan/schedule.h"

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

void StreamRequest::Validate(Index most_batch_size) const {
  ValidateBatchSize(spec.batch_size, most_batch_size);
  shard.Validate();
  const bool has_parts = spec.options.Find(kMicroBatches) || spec.options.Find(kMaxTokens);
  const Index most = has_parts ? kMostRowsForRank / 2 : kMostRowsForRank;
  if (spec.options.Find(kPack).value_or(false)) {
    if (spec.batch_size > most) {
      Fail(Reason::kLimitExceeded, "with pack one rank may get nearly all of a step's ",
           spec.batch_size, " rows, and a message holds ", most, "; use smaller batches");
    }
  } else if (const Index rows = shard.RowsOf(spec.batch_size); rows > most) {
    Fail(Reason::kLimitExceeded, "each rank would get ", rows, " rows a step, and a message holds ",
         most, "; use more ranks or smaller batches");
  }
  RequireRange("start_step", start_step, 0, kStepLimit - 1);
  RequireRange("count", count.value_or(0), 0, kStepLimit - start_step);
}

StepRange StreamRequest::steps() const {
  return {start_step, count ? start_step + *count : kStepLimit};
}

}  // namespace varibatch::server
