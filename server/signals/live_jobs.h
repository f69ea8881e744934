#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/synchronization/mutex.h"
#include "server/monitoring/stopwatch.h"
#include "server/signals/shelf.h"

namespace varibatch::server {

// The training runs that have been heard from lately, and the rounds and snapshots that they still
// need. Those are never evicted. A run is admitted only if there is room for all that it and the
// others may store, so a newcomer is refused and a running job is not. Thread-safe.
class LiveJobs {
 public:
  // The shelves of rounds and of snapshots each have `capacity`.
  LiveJobs(Shelf::Capacity capacity, double idle_seconds)
      : capacity_(capacity), idle_seconds_(idle_seconds) {}

  // Admits the job, or notes that it lives. `bytes` is the most that it stores on either shelf.
  // `job` begins with its dataset's content id. Throws kLimitExceeded.
  void Hear(const std::string& job, Index bytes);
  // The job needs this item of a shelf until it is done with the round.
  void Hold(const std::string& job, Index round, const std::string& item);
  void ReleaseBefore(const std::string& job, Index round);

  // A round that is over, by the items that it left on the shelves.
  struct Outcome {
    std::string round;
    std::string snapshot;
    std::string signals;
  };
  // Those that the latest has just pushed back.
  struct Aged {
    // Two rounds ago, so its batches are all drawn.
    std::optional<Outcome> spent;
    // More than `kept` rounds ago.
    std::optional<Outcome> expired;
  };
  Aged NoteOutcome(const std::string& job, Outcome latest, Index kept);

  bool Need(const std::string& item) const;
  void Forget(const std::string& content_id);

 private:
  struct Job {
    Stopwatch silence;
    Index bytes = 0;
    std::set<std::pair<Index, std::string>> items;
    // The latest first.
    std::deque<Outcome> past;
  };

  bool Lives(const Job& job) const { return job.silence.seconds() < idle_seconds_; }

  const Shelf::Capacity capacity_;
  const double idle_seconds_;
  mutable absl::Mutex mutex_;
  std::map<std::string, Job> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
