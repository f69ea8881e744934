#include "varibatch/curriculum.h"

#include <limits>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cpp/connection.h"

namespace varibatch::client {
namespace {

constexpr int kCheckpointVersion = 1;
constexpr int64_t kEveryStep = std::numeric_limits<int64_t>::max();

std::string RandomName() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random()), absl::Hex(random()), absl::Hex(random()));
}

[[noreturn]] void RefuseUse(const std::string& message) {
  throw Error(grpc::StatusCode::INVALID_ARGUMENT, message);
}

}  // namespace

Curriculum::Curriculum(const Client& client, v1::CurriculumHeader header,
                       const v1::CurriculumCheckpoint& checkpoint, double timeout_seconds)
    : connection_(client.connection_),
      header_(std::move(header)),
      timeout_seconds_(timeout_seconds) {
  if (checkpoint.ByteSizeLong() > 0 && checkpoint.version() != kCheckpointVersion) {
    RefuseUse(absl::StrCat("the checkpoint has version ", checkpoint.version(),
                           ", which this client cannot read; upgrade it"));
  }
  if (!header_.has_world_size()) header_.set_world_size(1);
  if (header_.job().empty()) {
    if (header_.world_size() > 1) RefuseUse("the ranks meet under a name; give them all one job");
    header_.set_job(RandomName());
  }
  header_.set_member(RandomName());
  header_.set_plan_id(checkpoint.plan_id());
  for (const v1::StepRewards& step : checkpoint.history()) {
    // Under another plan, a step that was reported out of turn would have other prompts.
    if (header_.allow_plan_change() && step.step() != std::ssize(history_)) break;
    history_[step.step()] = step;
  }
  Open();
}

Curriculum::~Curriculum() {
  try {
    v1::CloseCurriculumRequest request;
    *request.mutable_run() = run_;
    request.set_rank(header_.rank());
    const auto attempt = NewFailover().Begin(Liveness::kAnswersChecks);
    attempt->context->set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(1));
    v1::CloseCurriculumResponse response;
    attempt->stub.CloseCurriculum(attempt->context.get(), request, &response);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an idle run is freed anyway
  }
}

Failover Curriculum::NewFailover() const {
  return header_.world_size() > 1 ? Failover(*connection_, 0) : Failover(*connection_);
}

void Curriculum::Open() {
  v1::OpenCurriculumResponse response;
  NewFailover().Run([&](Stub& stub, grpc::ClientContext* context) {
    const auto writer = stub.OpenCurriculum(context, &response);
    v1::OpenCurriculumRequest request;
    *request.mutable_header() = header_;
    for (auto next = history_.begin(); writer->Write(request) && next != history_.end(); ++next) {
      *request.mutable_history() = next->second;
    }
    writer->WritesDone();
    return writer->Finish();
  });
  run_ = response.run();
  header_.set_plan_id(response.plan_id());
  header_.set_allow_plan_change(false);
}

template <typename Request, typename Call>
void Curriculum::CallOnRun(Request& request, const Call& call) {
  while (true) {
    *request.mutable_run() = run_;
    try {
      NewFailover().Run(call);
      return;
    } catch (const Error& error) {
      if (error.reason() != "RUN_NOT_FOUND") throw;
    }
    Open();
  }
}

v1::ReportRewardsResponse Curriculum::Send(v1::ReportRewardsRequest report, double wait_seconds) {
  report.set_wait_seconds(wait_seconds);
  v1::ReportRewardsResponse response;
  CallOnRun(report, [&](Stub& stub, grpc::ClientContext* context) {
    return stub.ReportRewards(context, report, &response);
  });
  const int64_t step = report.step();
  if (response.has_rewards()) {
    history_[step] = response.rewards();
    reports_.erase(step);
  } else {
    reports_[step] = std::move(report);
  }
  return response;
}

void Curriculum::AwaitStepsBefore(int64_t end) {
  while (!reports_.empty() && reports_.begin()->first < end) {
    const int64_t step = reports_.begin()->first;
    const v1::ReportRewardsResponse response = Send(reports_.begin()->second, timeout_seconds_);
    if (response.has_rewards()) continue;
    throw Error(grpc::StatusCode::FAILED_PRECONDITION,
                absl::StrCat("rank ", absl::StrJoin(response.awaited_ranks(), ", "),
                             " has not reported step ", step, " in ", timeout_seconds_,
                             " s; if it is lost, resume every rank from one checkpoint"),
                "REWARDS_MISSING");
  }
}

Prompts Curriculum::Draw() {
  while (history_.contains(next_step_)) ++next_step_;
  AwaitStepsBefore(next_step_ - header_.spec().lag());
  v1::DrawPromptsRequest request;
  request.set_step(next_step_);
  v1::DrawPromptsResponse response;
  CallOnRun(request, [&](Stub& stub, grpc::ClientContext* context) {
    return stub.DrawPrompts(context, request, &response);
  });
  Prompts prompts{next_step_++, {}};
  for (int i = header_.rank(); i < response.rows_size(); i += header_.world_size()) {
    prompts.rows.push_back(response.rows(i));
  }
  return prompts;
}

void Curriculum::Report(const Prompts& prompts, std::span<const double> rewards) {
  const int64_t rows = header_.spec().batch_size() / header_.world_size();
  if (std::ssize(prompts.rows) != rows || rewards.empty() || std::ssize(rewards) % rows != 0) {
    RefuseUse(absl::StrCat(rewards.size(), " rewards for ", prompts.rows.size(),
                           " prompts are no report of this rank's ", rows,
                           "; give every prompt that was drawn the same number"));
  }
  v1::ReportRewardsRequest report;
  report.set_step(prompts.step);
  report.mutable_rows()->Assign(prompts.rows.begin(), prompts.rows.end());
  for (int64_t i = 0; i < rows; ++i) {
    report.add_rollouts(static_cast<int32_t>(std::ssize(rewards) / rows));
  }
  report.mutable_rewards()->Assign(rewards.begin(), rewards.end());
  Send(std::move(report), 0);
}

v1::CurriculumCheckpoint Curriculum::Checkpoint() {
  AwaitStepsBefore(kEveryStep);
  v1::CurriculumCheckpoint checkpoint;
  checkpoint.set_version(kCheckpointVersion);
  checkpoint.set_plan_id(header_.plan_id());
  for (const auto& [step, rewards] : history_) *checkpoint.add_history() = rewards;
  return checkpoint;
}

v1::EstimatePromptsResponse Curriculum::Estimates() {
  AwaitStepsBefore(kEveryStep);
  v1::EstimatePromptsRequest request;
  v1::EstimatePromptsResponse all;
  CallOnRun(request, [&](Stub& stub, grpc::ClientContext* context) {
    all.Clear();
    const auto reader = stub.EstimatePrompts(context, request);
    for (v1::EstimatePromptsResponse some; reader->Read(&some);) all.MergeFrom(some);
    return reader->Finish();
  });
  return all;
}

}  // namespace varibatch::client
