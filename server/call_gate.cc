#include "server/call_gate.h"

#include "server/current_error.h"

namespace varibatch::server {

CallGate::Ticket CallGate::Enter(CallKind kind) {
  const Index writes = kind == CallKind::kWrite ? 1 : 0;
  {
    const std::scoped_lock lock(mutex_);
    if (closed_) throw ShuttingDown();
    if (calls_ >= limit_) {
      Fail(Reason::kLimitExceeded, "the server is at its limit of ", limit_,
           " streams; close some, add a replica, or raise --max-streams");
    }
    ++calls_;
    writes_ += writes;
  }
  return {nullptr, [this, writes](void*) {
            const std::scoped_lock lock(mutex_);
            --calls_;
            writes_ -= writes;
            left_.notify_all();
          }};
}

void CallGate::WaitForWrites(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  left_.wait_for(lock, patience, [this] { return writes_ == 0; });
}

void CallGate::WaitForAll() {
  std::unique_lock lock(mutex_);
  left_.wait(lock, [this] { return calls_ == 0; });
}

}  // namespace varibatch::server
