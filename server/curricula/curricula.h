#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/synchronization/mutex.h"
#include "core/steps/shard.h"
#include "server/curricula/shared_run.h"
#include "server/monitoring/stopwatch.h"

namespace varibatch::server {

// The runs of curricula that are in use. They are a cache: a client can always open its run again.
// Thread-safe.
class Curricula {
 public:
  // The CurriculumHeader message defines each field.
  struct Member {
    std::string dataset;
    std::string job;
    Shard shard;
    std::string name;
  };

  Curricula(Index most, double idle_seconds) : most_(most), idle_seconds_(idle_seconds) {}

  std::shared_ptr<SharedRun> Join(const Member& member, const CurriculumPlan& plan);
  // Throws kRunNotFound.
  std::shared_ptr<SharedRun> Find(const std::string& dataset, const std::string& id);
  void Leave(const std::string& dataset, const std::string& id, Index rank);
  void ForgetIdle();

 private:
  struct Job {
    // Null once its members have left.
    std::shared_ptr<SharedRun> run;
    std::string plan_id;
    std::map<Index, std::string> members;
    std::set<Index> present;
    std::set<std::string> replaced;
    Stopwatch silence;
  };
  // A dataset's name, and the hash of a job's name, with which the ids of its runs begin.
  using Key = std::pair<std::string, std::string>;

  Job* JobOf(const std::string& dataset, const std::string& id)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Index most_;
  const double idle_seconds_;
  absl::Mutex mutex_;
  std::map<Key, Job> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
