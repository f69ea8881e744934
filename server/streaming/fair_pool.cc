#include "server/streaming/fair_pool.h"

#include <algorithm>
#include <ctime>

#include "core/base/turn.h"
#include "server/monitoring/stopwatch.h"

namespace varibatch::server {
namespace {

// How long a slow task keeps a quick one waiting, and how long any keeps another of its own lane.
// A change of task costs the cache, which among equals is not worth it.
constexpr double kShortTurnSeconds = 0.005;
constexpr double kLongTurnSeconds = 0.2;
constexpr double kOverdueSeconds = 0.1;
// In each lane, beyond those that have a turn.
constexpr int kMostPaused = 3;

}  // namespace

double ThreadSeconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
}

// All but `work` is under the pool's lock.
struct FairPool::Task {
  std::shared_ptr<Account> account;
  std::function<void(Scratch&)> work;
  Workspaces::Lease workspace{};
  absl::CondVar resumed{};
  Stopwatch since_granted{};
  Stopwatch since_offered{};
  // The seconds that the account has been billed for it.
  double billed = 0;
};

// A task on its thread.
class FairPool::Running final : public Turn {
 public:
  Running(FairPool& pool, std::shared_ptr<Task> task) : pool_(pool), task_(std::move(task)) {}

  // Returns the task's cost so far.
  double Bill() {
    const double cost = ThreadSeconds() - start_;
    task_->account->served_until_ += cost - std::exchange(task_->billed, cost);
    return cost;
  }

 private:
  void OnOffer() override {
    if (!gave_up_ && since_offered_.seconds() < kShortTurnSeconds) return;
    const absl::MutexLock lock(pool_.mutex_);
    Bill();
    if (pool_.in_turn_.contains(task_.get())) PassIfDue();
    if (!pool_.in_turn_.contains(task_.get())) {
      pool_.paused_.emplace(task_->account->served_until_, task_);
      pool_.GrantFreeTurns();
      while (!pool_.in_turn_.contains(task_.get())) task_->resumed.Wait(&pool_.mutex_);
    }
    gave_up_ = false;
    task_->since_offered = since_offered_ = Stopwatch();
  }

  void PassIfDue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(pool_.mutex_) {
    const Account& own = *task_->account;
    const std::optional<Place> next = pool_.NextInLine(&own);
    if (!next) {
      // Nobody who comes later is owed the time that nobody wanted.
      pool_.clock_ = std::max(pool_.clock_, own.served_until_);
      return;
    }
    const bool urgent = next->entry->second->account->lane_ < own.lane_;
    if (next->entry->first > own.served_until_ ||
        (!urgent && task_->since_granted.seconds() < kLongTurnSeconds)) {
      return;
    }
    pool_.SetAside(*task_);
    pool_.Grant(*next);
  }

  void OnGiveUp() override {
    const absl::MutexLock lock(pool_.mutex_);
    gave_up_ = true;
    if (pool_.in_turn_.contains(task_.get())) pool_.SetAside(*task_);
    pool_.GrantFreeTurns();
  }

  FairPool& pool_;
  const std::shared_ptr<Task> task_;
  const double start_ = ThreadSeconds();
  // The task's own is under the lock, which most offers need not take.
  Stopwatch since_offered_;
  bool gave_up_ = false;
};

FairPool::FairPool(int turns) : turns_(turns), workspaces_(turns + kMostPaused) {
  // A thread for each workspace that there can be, so that none has to be started later.
  for (size_t i = 0; i < kLanes.size() * (turns + kMostPaused); ++i) {
    threads_.emplace_back([this] { Work(); });
  }
  threads_.emplace_back([this] { Watch(); });
}

FairPool::~FairPool() {
  const absl::MutexLock lock(mutex_);
  while (unfinished_ > 0) emptied_.Wait(&mutex_);
  stopping_ = true;
  changed_.SignalAll();
}

void FairPool::Submit(std::shared_ptr<Account> account, std::function<void(Scratch&)> task) {
  const absl::MutexLock lock(mutex_);
  ++unfinished_;
  // An idle account saves up no credit.
  const double start = account->served_until_ = std::max(account->served_until_, clock_);
  Queue& queue = waiting_[static_cast<size_t>(account->lane_)];
  queue.emplace(start, std::make_shared<Task>(std::move(account), std::move(task)));
  GrantFreeTurns();
}

// The earliest task that could have a turn now.
std::optional<FairPool::Place> FairPool::NextInLine(const Account* other_than) {
  std::optional<Place> next;
  const auto consider = [&](Queue& queue, bool begun) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto entry = std::ranges::find_if(queue, [&](const auto& candidate) {
      const Account& account = *candidate.second->account;
      return &account != other_than && (begun || account.aside_ == 0);
    });
    if (entry == queue.end() || (next && next->entry->first <= entry->first)) return;
    if (!begun) {
      const Lane lane = entry->second->account->lane_;
      Workspaces::Lease& spare = spare_[static_cast<size_t>(lane)];
      if (!spare) spare = workspaces_.TryLease(lane);
      if (!spare) return;
    }
    next = {&queue, entry};
  };
  consider(paused_, /*begun=*/true);
  for (Queue& queue : waiting_) consider(queue, /*begun=*/false);
  return next;
}

void FairPool::Grant(Place next) {
  const std::shared_ptr<Task> task = next.entry->second;
  Account& account = *task->account;
  clock_ = std::max(clock_, next.entry->first);
  next.queue->erase(next.entry);
  in_turn_.insert(task.get());
  task->since_granted = task->since_offered = Stopwatch();
  if (next.queue == &paused_) {
    --account.aside_;
    task->resumed.Signal();
    return;
  }
  task->workspace = std::move(spare_[static_cast<size_t>(account.lane_)]);
  // Paid in advance, or the account could take every turn before its first bill.
  account.served_until_ += task->billed = std::min(account.last_cost_, kLongTurnSeconds);
  granted_.push_back(task);
  changed_.Signal();
}

void FairPool::GrantFreeTurns() {
  while (std::ssize(in_turn_) < turns_) {
    const std::optional<Place> next = NextInLine(nullptr);
    if (!next) return;
    Grant(*next);
  }
}

void FairPool::SetAside(Task& task) {
  in_turn_.erase(&task);
  ++task.account->aside_;
}

void FairPool::Work() {
  const absl::MutexLock lock(mutex_);
  for (;;) {
    while (!stopping_ && granted_.empty()) changed_.Wait(&mutex_);
    if (granted_.empty()) return;
    const std::shared_ptr<Task> task = std::move(granted_.front());
    granted_.pop_front();
    mutex_.unlock();
    Running running(*this, task);
    std::exchange(task->work, nullptr)(*task->workspace);
    mutex_.lock();
    task->workspace = nullptr;
    task->account->last_cost_ = running.Bill();
    if (in_turn_.erase(task.get()) == 0) --task->account->aside_;
    GrantFreeTurns();
    if (--unfinished_ == 0) emptied_.SignalAll();
  }
}

void FairPool::Watch() {
  const absl::MutexLock lock(mutex_);
  while (!mutex_.AwaitWithTimeout(absl::Condition(&stopping_), absl::Seconds(kOverdueSeconds))) {
    // Memory may have come free.
    GrantFreeTurns();
    for (Task* task : std::vector(in_turn_.begin(), in_turn_.end())) {
      if (task->since_offered.seconds() < kOverdueSeconds) continue;
      const std::optional<Place> next = NextInLine(task->account.get());
      if (!next) continue;
      SetAside(*task);
      Grant(*next);
    }
  }
}

}  // namespace varibatch::server
