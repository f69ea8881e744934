#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "varibatch/client.h"

namespace varibatch::client {

class Failover;

// One rank's prompts for one step.
struct Prompts {
  int64_t step = 0;
  std::vector<int64_t> rows;
};

// Chooses prompts for reinforcement learning by the rewards of their rollouts. It holds the run's
// history, so it goes on exactly after a server is lost. Ranks meet on the client's first replica.
// One thread may use it.
class Curriculum {
 public:
  // All ranks give the same job, which one rank alone may leave empty, and the same checkpoint.
  // It sets the header's member and plan_id. A rank waits `timeout_seconds` for the others.
  Curriculum(const Client& client, v1::CurriculumHeader header,
             const v1::CurriculumCheckpoint& checkpoint = {}, double timeout_seconds = 600);
  Curriculum(const Curriculum&) = delete;
  Curriculum& operator=(const Curriculum&) = delete;
  ~Curriculum();

  // The next step's. It throws unless this rank has reported the steps that the lag requires.
  Prompts Draw();
  // Each prompt has the same number of rewards, prompt after prompt. NaN stands for a missing one.
  void Report(const Prompts& prompts, std::span<const double> rewards);

  // These two wait for the other ranks' parts of the steps that this one has reported. After a
  // resume, the steps that had not been reported are drawn again.
  v1::CurriculumCheckpoint Checkpoint();
  // For every row of the dataset.
  v1::EstimatePromptsResponse Estimates();

 private:
  Failover NewFailover() const;
  void Open();
  template <typename Request, typename Call>
  void CallOnRun(Request& request, const Call& call);
  v1::ReportRewardsResponse Send(v1::ReportRewardsRequest report, double wait_seconds);
  void AwaitStepsBefore(int64_t end);

  std::shared_ptr<const Connection> connection_;
  v1::CurriculumHeader header_;
  double timeout_seconds_;
  v1::OpenRun run_;
  int64_t next_step_ = 0;
  // By step: those that are whole, and this rank's reports for those that are not.
  std::map<int64_t, v1::StepRewards> history_;
  std::map<int64_t, v1::ReportRewardsRequest> reports_;
};

}  // namespace varibatch::client
