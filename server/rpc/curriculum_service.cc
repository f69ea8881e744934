// The RPCs of Service that choose prompts by reward.
#include <set>

#include "server/rpc/service.h"
#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

constexpr Index kEstimatesInMessage = 65'536;

CurriculumSpec SpecOf(const v1::CurriculumSpec& spec) {
  CurriculumSpec result{.batch_size = spec.batch_size(), .seed = spec.seed(), .lag = spec.lag()};
  if (spec.has_rows()) result.rows = FromProto(spec.rows());
  if (!spec.mix_by().empty()) result.options.Set(kMixBy, spec.mix_by());
  if (!spec.mix().empty()) result.options.Set(kMix, {spec.mix().begin(), spec.mix().end()});
  result.attributes = {spec.attributes().begin(), spec.attributes().end()};
  return result;
}

std::vector<RewardGroup> GroupsOf(const v1::StepRewards& step) {
  const int size = step.rows_size();
  if (size == 0 || size > CurriculumPlan::kMostPrompts || step.rollouts_size() != size ||
      step.left_out_size() != size || step.means_size() != size || step.spreads_size() != size) {
    Fail(Reason::kInvalidRequest, "step ", step.step(),
         " of the checkpoint is damaged; resume from another");
  }
  std::vector<RewardGroup> groups(size);
  for (int i = 0; i < size; ++i) {
    groups[i] = {step.rows(i), step.rollouts(i), step.left_out(i), step.means(i), step.spreads(i)};
  }
  return groups;
}

std::vector<RewardGroup> GroupsOf(const v1::ReportRewardsRequest& report) {
  std::span<const double> rest = report.rewards();
  std::vector<RewardGroup> groups;
  const bool fits = report.rollouts_size() == report.rows_size() &&
                    report.rows_size() <= CurriculumPlan::kMostPrompts;
  for (int i = 0; fits && i < report.rows_size(); ++i) {
    const int count = report.rollouts(i);
    if (count < 1 || count > std::ssize(rest)) break;
    groups.push_back(RewardGroup::Of(report.rows(i), rest.first(count)));
    rest = rest.subspan(count);
  }
  if (!fits || std::ssize(groups) < report.rows_size() || !rest.empty()) {
    Fail(Reason::kInvalidRequest, "the report has ", report.rows_size(), " rows, ",
         report.rollouts_size(), " counts of rollouts and ", report.rewards_size(),
         " rewards; give each row a count of at least 1, and that many rewards");
  }
  return groups;
}

v1::ReportRewardsResponse StandingOf(Index step, std::span<const RewardGroup> groups,
                                     Index world_size) {
  std::set<int32_t> awaited;
  for (Index i = 0; i < std::ssize(groups); ++i) {
    if (!CurriculumRun::IsReported(groups[i])) awaited.insert(static_cast<int32_t>(i % world_size));
  }
  v1::ReportRewardsResponse response;
  response.mutable_awaited_ranks()->Assign(awaited.begin(), awaited.end());
  if (!awaited.empty()) return response;
  v1::StepRewards& rewards = *response.mutable_rewards();
  rewards.set_step(step);
  for (const RewardGroup& group : groups) {
    rewards.add_rows(group.row);
    rewards.add_rollouts(group.rollouts);
    rewards.add_left_out(group.left_out);
    rewards.add_means(group.mean);
    rewards.add_spreads(group.spread);
  }
  return response;
}

}  // namespace

grpc::Status Service::OpenCurriculum(grpc::ServerContext* context,
                                     grpc::ServerReader<v1::OpenCurriculumRequest>* reader,
                                     v1::OpenCurriculumResponse* response) {
  return Handle("OpenCurriculum", *context, Role::kTrainer, [&](Call& call) {
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kRead);
    v1::OpenCurriculumRequest request;
    if (!reader->Read(&request) || !request.has_header()) {
      Fail(Reason::kInvalidRequest, "opening a curriculum must begin with a header");
    }
    RefuseUnknownFields(request);
    const v1::CurriculumHeader header = request.header();
    const std::string name = call.About(header.dataset());
    const auto dataset = engine_.registry().Find(name);
    const Shard shard{header.rank(), header.has_world_size() ? header.world_size() : 1};
    shard.Validate();
    ValidateBatchSize(header.spec().batch_size(), engine_.options().limits.batch_size);
    Computation computation = call.NewComputation();
    const CurriculumPlan plan = CurriculumPlan::Of(dataset, SpecOf(header.spec()), computation);
    shard.RowsOf(plan.batch_size);
    if (!header.plan_id().empty() && header.plan_id() != plan.id && !header.allow_plan_change()) {
      Fail(Reason::kPlanChanged,
           "this run began with other prompts, features, attributes or options; restore them, or "
           "set allow_plan_change to go on from what it has learnt");
    }
    response->set_plan_id(plan.id);
    response->set_drawable_rows(plan.order->rows.size());
    if (header.job().empty()) return;
    const auto run = engine_.curricula().Join({name, header.job(), shard, header.member()}, plan);
    while (reader->Read(&request)) {
      RefuseUnknownFields(request);
      computation.ThrowIfCancelled();
      if (request.has_header()) Fail(Reason::kInvalidRequest, "a curriculum must have one header");
      run->Restore(request.history().step(), GroupsOf(request.history()));
    }
    call.Confirm();
    response->mutable_run()->set_dataset(header.dataset());
    response->mutable_run()->set_id(run->id());
  });
}

template <typename Request, typename Body>
grpc::Status Service::UseRun(std::string_view rpc, grpc::ServerContext& context,
                             const Request& request, const Body& body) {
  return Handle(rpc, context, Role::kTrainer, [&](Call& call) {
    RefuseUnknownFields(request);
    call.LogOnlyFailure();
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kRead);
    const Computation computation = call.NewComputation();
    const auto find = [&] {
      computation.ThrowIfCancelled();
      return engine_.curricula().Find(call.About(request.run().dataset()), request.run().id());
    };
    // A caller that waits finds out that its run has been replaced.
    body(*find(), find);
  });
}

grpc::Status Service::DrawPrompts(grpc::ServerContext* context,
                                  const v1::DrawPromptsRequest* request,
                                  v1::DrawPromptsResponse* response) {
  return UseRun("DrawPrompts", *context, *request, [&](SharedRun& run, const auto& check) {
    const std::vector<Index> rows = run.Draw(request->step(), {request->wait_seconds(), check});
    response->mutable_rows()->Assign(rows.begin(), rows.end());
  });
}

grpc::Status Service::ReportRewards(grpc::ServerContext* context,
                                    const v1::ReportRewardsRequest* request,
                                    v1::ReportRewardsResponse* response) {
  return UseRun("ReportRewards", *context, *request, [&](SharedRun& run, const auto& check) {
    const std::vector<RewardGroup> groups =
        run.Report(request->step(), GroupsOf(*request), {request->wait_seconds(), check});
    *response = StandingOf(request->step(), groups, run.world_size());
  });
}

grpc::Status Service::WriteEstimates(grpc::ServerContext* context,
                                     const v1::EstimatePromptsRequest* request,
                                     Writer<v1::EstimatePromptsResponse>* writer) {
  return UseRun("EstimatePrompts", *context, *request, [&](SharedRun& run, const auto& /*check*/) {
    const Buffer<PromptEstimate> estimates = run.Estimates();
    for (Index first = 0; first < estimates.size(); first += kEstimatesInMessage) {
      v1::EstimatePromptsResponse response;
      const Index last = std::min(first + kEstimatesInMessage, estimates.size());
      for (const PromptEstimate& estimate : estimates.Slice(first, last)) {
        response.add_visits(estimate.visits);
        response.add_rewards(estimate.reward);
        response.add_spreads(estimate.spread);
        response.add_statuses(static_cast<v1::PromptStatus>(estimate.status));
      }
      if (!writer->Write(response)) throw Cancelled();
    }
  });
}

grpc::Status Service::CloseCurriculum(grpc::ServerContext* context,
                                      const v1::CloseCurriculumRequest* request,
                                      v1::CloseCurriculumResponse* /*response*/) {
  return Handle("CloseCurriculum", *context, Role::kTrainer, [&](Call& call) {
    RefuseUnknownFields(*request);
    engine_.curricula().Leave(call.About(request->run().dataset()), request->run().id(),
                              request->rank());
  });
}

}  // namespace varibatch::server
