#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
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
};

// Gathers the ranks' reports, and turns each round into one snapshot. An open round is a list of
// reports on a shelf; sealing replaces the list by the outcome, which then never changes, so that
// no two ranks can go on with different snapshots. Thread-safe.
class Feedback {
 public:
  Feedback(const std::filesystem::path& folder, Shelf::Capacity capacity, Snapshots& snapshots)
      : snapshots_(snapshots),
        shelf_(folder, capacity, [this](const std::string& key) { return open_.Held(key); }) {}

  // False if the round was sealed already.
  bool Add(const Round& round, const Report& report);

  // Waits until every rank is waiting too, or for `timeout_seconds`. It calls `check` meanwhile,
  // which throws to give up; the rank then no longer counts as waiting.
  Seal AwaitSeal(const Round& round, Shard shard, double timeout_seconds,
                 const std::function<void()>& check);

  void Forget(const std::string& content_id) { shelf_.RemoveIdleContaining(content_id); }

 private:
  struct Open {
    absl::Mutex mutex;
    absl::CondVar sealed;
    // By world size and rank, the number of calls that wait.
    std::map<Index, std::map<Index, int>> waiting ABSL_GUARDED_BY(mutex);
  };
  // What a round's first record tells.
  struct Status {
    std::optional<Seal> seal;
    // Unset before the first report.
    std::optional<SignalForm> form{};
  };

  Status StatusOf(const Round& round, const std::string& key);
  std::optional<SignalForm> BaseForm(const Round& round);
  std::optional<Report> MergeReports(const Round& round, const std::string& key,
                                     std::optional<SignalForm> form);
  Seal MakeSeal(const Round& round, const std::string& key, std::optional<SignalForm> form,
                bool timed_out);

  Snapshots& snapshots_;
  SharedByKey<Open> open_;
  Shelf shelf_;
};

}  // namespace varibatch::server
