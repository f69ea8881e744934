#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/streaming/workspaces.h"

namespace varibatch::server {

// The processor time that this thread has used. Waiting for a core is nobody's cost.
double ThreadSeconds();

// Shares `size` turns at computing among accounts by time, not by number of tasks, so that a stream
// of costly batches cannot crowd out a stream of cheap ones. This is start-time fair queueing
// (Goyal, Vin and Cheng, 1996).
//
// A long task is paused at Turn::Offer, and keeps its thread and its workspace meanwhile. One that
// offers nothing for a tenth of a second while others wait loses its turn, and runs beside them
// until it does. Tasks must not throw. The destructor runs those still queued.
class FairPool {
 public:
  // The pool's record of one user, which should keep at most one task waiting.
  class Account {
   public:
    explicit Account(Lane lane = Lane::kQuick) : lane_(lane) {}

   private:
    friend class FairPool;
    const Lane lane_;
    // These are under the pool's lock. The point on the pool's clock up to which this account has
    // been served.
    double served_until_ = 0;
    double last_cost_ = 0;
    // Its tasks that have begun and have no turn. No other begins until they have one again.
    int aside_ = 0;
  };

  explicit FairPool(int turns);
  ~FairPool();

  int size() const { return turns_; }
  // An account must be admitted here for as long as it has tasks.
  Workspaces& workspaces() { return workspaces_; }
  void Submit(std::shared_ptr<Account> account, std::function<void(Scratch&)> task);

 private:
  struct Task;
  class Running;
  // By starting point on the clock.
  using Queue = std::multimap<double, std::shared_ptr<Task>>;
  struct Place {
    Queue* queue;
    Queue::iterator entry;
  };

  void Work();
  void Watch();
  std::optional<Place> NextInLine(const Account* other_than) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Grant(Place next) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void GrantFreeTurns() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetAside(Task& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int turns_;
  Workspaces workspaces_;
  absl::Mutex mutex_;
  absl::CondVar changed_;
  absl::CondVar emptied_;
  // Tasks that have not begun, by lane, and those that are paused.
  std::array<Queue, kLanes.size()> waiting_ ABSL_GUARDED_BY(mutex_);
  Queue paused_ ABSL_GUARDED_BY(mutex_);
  // By lane, the workspace of the next task to begin.
  std::array<Workspaces::Lease, kLanes.size()> spare_ ABSL_GUARDED_BY(mutex_);
  // Those that have a turn, and the ones among them that no thread has taken yet.
  std::set<Task*> in_turn_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::shared_ptr<Task>> granted_ ABSL_GUARDED_BY(mutex_);
  double clock_ ABSL_GUARDED_BY(mutex_) = 0;
  Index unfinished_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace varibatch::server
