#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/synchronization/mutex.h"
#include "core/steps/shard.h"
#include "server/signals/report.h"
#include "server/signals/snapshots.h"

namespace varibatch::server {

// The FeedbackRound message, with its dataset found.
struct Round {
  std::shared_ptr<const Dataset> dataset;
  std::string job;
  Index epoch = 0;
  std::string base_signals;
};

// The SealSignalsResponse message.
struct Seal {
  std::string signals;
  Index reported_rows = 0;
  bool timed_out = false;
  Index lost_rows = 0;
};

// Gathers the ranks' reports, and turns each round into one snapshot. An open round is a list of
// reports on a shelf; sealing replaces the list by the outcome, which then never changes, so that
// no two ranks can go on with different snapshots. Thread-safe.
class Feedback {
 public:
  // What becomes of a job's past rounds.
  struct Aging {
    Index kept_rounds;
    // Is told the id of a snapshot from which no job is drawing batches any more.
    std::function<void(const std::string& signals)> on_spent;
  };

  Feedback(const std::filesystem::path& folder, Shelf::Capacity capacity, LiveJobs& jobs,
           Snapshots& snapshots, Aging aging)
      : aging_(std::move(aging)),
        jobs_(jobs),
        snapshots_(snapshots),
        shelf_(
            folder, capacity, [this](const std::string& key) { return open_.Held(key); },
            [&jobs](const std::string& key) { return jobs.Need(key); }) {}

  // False if the round was sealed already.
  bool Add(const Round& round, Report report);

  // Waits until every rank is waiting too, or for `timeout_seconds`. It calls `check` meanwhile,
  // which throws to give up; the rank then no longer counts as waiting. `accepted_rows` is what
  // the rank was told that the round took.
  Seal AwaitSeal(const Round& round, Shard shard, Index accepted_rows, double timeout_seconds,
                 const std::function<void()>& check);

  // What a round has added to its base so far.
  struct Added {
    std::optional<Report> report;
    bool sealed = false;
  };
  Added Read(const Round& round);
  Added ReadBase(const Round& round);

  void Forget(const std::string& content_id) { shelf_.RemoveIdleContaining(content_id); }

 private:
  struct Open {
    absl::Mutex mutex;
    absl::CondVar sealed;
    // By world size and rank, the accepted rows of each call that waits.
    std::map<Index, std::map<Index, std::multiset<Index>>> waiting ABSL_GUARDED_BY(mutex);
  };
  // What a round's first record tells.
  struct Status {
    std::optional<Seal> seal;
    // Unset before the first report.
    std::optional<SignalForm> form{};
  };

  // A round's reports as one, and how many rows they had between them.
  struct Merged {
    std::optional<Report> report;
    Index received_rows = 0;
  };

  void KeepAlive(const Round& round, const std::string& key, std::optional<SignalForm> form);
  Status StatusOf(const Round& round, const std::string& key);
  std::optional<SignalForm> BaseForm(const Round& round);
  Merged MergeReports(const Round& round, const std::string& key, std::optional<SignalForm> form);
  Seal MakeSeal(const Round& round, const std::string& key, std::optional<SignalForm> form,
                Index accepted_rows, bool timed_out);
  void FreePast(const Round& round, const std::string& key, const std::string& signals);

  Aging aging_;
  LiveJobs& jobs_;
  Snapshots& snapshots_;
  SharedByKey<Open> open_;
  Shelf shelf_;
};

}  // namespace varibatch::server
