#include "server/base/call_gate.h"

#include "server/base/current_error.h"

namespace varibatch::server {
namespace {

bool IsZero(const Index* count) { return *count == 0; }

}  // namespace

CallGate::Ticket CallGate::Enter(CallKind kind) {
  const Index writes = kind == CallKind::kWrite ? 1 : 0;
  {
    const absl::MutexLock lock(mutex_);
    if (closed_) throw ShuttingDown();
    if (calls_ >= limit_) {
      Fail(Reason::kLimitExceeded, "the server is at its limit of ", limit_,
           " streams; close some, add a replica, or raise --max-streams");
    }
    ++calls_;
    writes_ += writes;
  }
  return {nullptr, [this, writes](void*) {
            const absl::MutexLock lock(mutex_);
            --calls_;
            writes_ -= writes;
          }};
}

void CallGate::WaitForWrites(std::chrono::seconds patience) {
  const absl::MutexLock lock(mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(IsZero, &writes_), absl::FromChrono(patience));
}

void CallGate::WaitForAll() {
  const absl::MutexLock lock(mutex_);
  mutex_.Await(absl::Condition(IsZero, &calls_));
}

}  // namespace varibatch::server
