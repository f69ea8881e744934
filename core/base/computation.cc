#include "core/base/computation.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

void RefuseAbove(double limit, double work, std::string_view subject, std::string_view remedy,
                 std::string_view flag) {
  if (work <= limit) return;
  Fail(Reason::kLimitExceeded, subject, " needs about ", absl::StrFormat("%.2g", work),
       " multiply-adds, above the limit of ", limit, "; ", remedy, ", or raise ", flag);
}

}  // namespace

void Computation::ParallelFor(std::string_view stage, Index count, Index grain,
                              const std::function<void(Index, Index)>& body) {
  helpers_.ParallelFor(count, grain, [&](Index first, Index last) {
    ThrowIfCancelled();
    set_progress({std::string(stage), static_cast<double>(first) / count});
    body(first, last);
  });
}

void Computation::ThrowIfCancelled() const {
  if (cancelled()) Fail(Reason::kCancelled, "the call was cancelled");
}

void Computation::RequireWork(double multiply_adds, std::string_view remedy) const {
  RefuseAbove(limits_.request, multiply_adds, "this request", remedy, "--max-work");
}

void Computation::RequireBatchWork(double multiply_adds, std::string_view remedy) const {
  RefuseAbove(limits_.batch, multiply_adds, "each batch", remedy, "--max-batch-work");
}

Progress Computation::progress() const {
  const absl::MutexLock lock(mutex_);
  return progress_;
}

void Computation::set_progress(Progress progress) {
  const absl::MutexLock lock(mutex_);
  progress_ = std::move(progress);
}

}  // namespace varibatch
