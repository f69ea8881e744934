#include "varibatch/feedback_stream.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/connection.h"

namespace varibatch::client {
namespace {

// Each report costs the server a sync, so several steps go together.
constexpr size_t kBytesPerReport = size_t{1} << 19;

int64_t RoundOf(const v1::Plan& plan, int64_t step) {
  return std::max(step / plan.steps_per_round(), plan.sealing().first_round());
}

int64_t EndOf(const v1::Plan& plan, int64_t round) { return (round + 1) * plan.steps_per_round(); }

// Before version 0.2.0, a checkpoint at a round's end had no plan id. Any other has a field that
// has since gone, and its run sealed each round only at the end.
bool MayResumeOtherwise(const v1::StreamBatchesRequest& request, const v1::Plan& plan) {
  const bool sealed_later =
      !request.spec().unknown_fields().empty() && plan.sealing().late_steps() > 0;
  return request.start_step() > 0 && (request.plan_id().empty() || sealed_later);
}

}  // namespace

FeedbackStream::FeedbackStream(const Client& client, v1::StreamBatchesRequest request,
                               std::string job, ProgressCallback on_progress)
    : client_(client.FirstReplica()),
      request_(std::move(request)),
      on_progress_(std::move(on_progress)) {
  v1::StreamBatchesRequest plan_only = request_;
  plan_only.set_count(0);
  plan_ = client_.Batches(plan_only, on_progress_).plan();
  if (!plan_.spec().has_herded_epochs() && !plan_.spec().has_neighbors()) {
    throw Error(grpc::StatusCode::INVALID_ARGUMENT,
                "only herded_epochs and neighbors take feedback; use one, or leave feedback out");
  }
  if (plan_.warnings().empty() && MayResumeOtherwise(request_, plan_)) {
    client_.connection_->Warn(absl::StrCat(
        "the request for step ", request_.start_step(), " is no checkpoint of this version, so ",
        "its batches may not be those that the run would have had"));
  }
  request_.DiscardUnknownFields();
  request_.set_plan_id(plan_.plan_id());
  round_.set_dataset(request_.dataset());
  round_.set_job(std::move(job));
  streamed_round_ = RoundOf(plan_, request_.start_step());
  round_.set_epoch(streamed_round_);
  round_.set_base_signals(request_.spec().signals());
}

void FeedbackStream::OpenRound() {
  v1::StreamBatchesRequest round = request_;
  const int64_t left = EndOf(plan_, streamed_round_) - request_.start_step();
  round.set_count(request_.has_count() ? std::min(left, request_.count()) : left);
  BatchStream stream = client_.Batches(round, on_progress_);
  // A new snapshot means a new plan id, so the id cannot vouch for the data across rounds.
  if (stream.plan().content_id() != plan_.content_id()) {
    throw Error(grpc::StatusCode::FAILED_PRECONDITION,
                "the dataset was replaced during the run; restore it or begin a new run",
                "PLAN_CHANGED");
  }
  plan_ = stream.plan();
  request_.set_plan_id(plan_.plan_id());
  stream_ = std::move(stream);
}

const v1::Batch* FeedbackStream::Next() {
  batch_ = nullptr;
  if (request_.has_count() && request_.count() == 0) return nullptr;
  FollowRounds();
  if (!stream_) OpenRound();
  batch_ = stream_->Next();
  request_.set_start_step(stream_->next_step());
  if (request_.has_count()) request_.set_count(request_.count() - 1);
  return batch_;
}

void FeedbackStream::Report(std::span<const float> signals) {
  const int64_t rows = batch_ == nullptr ? 0 : batch_->indices_size();
  const int64_t columns = rows == 0 ? 0 : std::ssize(signals) / rows;
  if (columns == 0 || rows * columns != std::ssize(signals) ||
      (unsent_.columns() != 0 && unsent_.columns() != columns)) {
    throw Error(grpc::StatusCode::INVALID_ARGUMENT,
                absl::StrCat(signals.size(), " values are not signals for the ", rows,
                             " rows of the last batch; give every row the same number each time"));
  }
  unsent_.set_columns(columns);
  for (int i = 0; i < rows; ++i) {
    const auto signal = signals.subspan(i * columns, columns);
    unsent_.add_rows(batch_->indices(i));
    unsent_.add_steps(batch_->step());
    unsent_.mutable_values()->append(reinterpret_cast<const char*>(signal.data()),
                                     signal.size_bytes());
    if (unsent_.values().size() >= kBytesPerReport) SendReports();
  }
}

void FeedbackStream::AwaitReports() {
  if (sending_.valid()) accepted_rows_ += sending_.get();
}

void FeedbackStream::SendReports() {
  AwaitReports();
  if (unsent_.rows().empty()) return;
  v1::ReportSignalsRequest report = std::exchange(unsent_, {});
  unsent_.set_columns(report.columns());
  *report.mutable_round() = round_;
  if (plan_.spec().has_neighbors()) report.set_kind(v1::SIGNAL_KIND_EMBEDDING);
  sending_ = std::async(std::launch::async, [client = client_, report = std::move(report)] {
    return client.ReportSignals(report).accepted_rows();
  });
}

// A run that resumes among a round's late steps seals it again, and gets the same snapshot.
void FeedbackStream::FollowRounds() {
  const int64_t left = EndOf(plan_, streamed_round_) - request_.start_step();
  if (round_.epoch() == streamed_round_ && left <= plan_.sealing().late_steps()) Seal();
  if (left > 0) return;
  ++streamed_round_;
  request_.mutable_spec()->set_signals(round_.base_signals());
  request_.clear_plan_id();
  batch_ = nullptr;
  OpenRound();
  // Every step of a short round is late.
  if (plan_.steps_per_round() <= plan_.sealing().late_steps()) Seal();
}

void FeedbackStream::Seal() {
  SendReports();
  AwaitReports();
  v1::SealSignalsRequest seal;
  *seal.mutable_round() = round_;
  seal.set_rank(request_.rank());
  seal.set_accepted_rows(accepted_rows_);
  if (request_.has_world_size()) seal.set_world_size(request_.world_size());
  round_.set_base_signals(client_.SealSignals(seal).signals());
  accepted_rows_ = 0;
  round_.set_epoch(round_.epoch() + 1);
  if (plan_.sealing().late_steps() == 0) return;
  // The server prepares the next round while the late steps train. OpenRound meets any failure.
  v1::StreamBatchesRequest next = request_;
  next.mutable_spec()->set_signals(round_.base_signals());
  next.clear_plan_id();
  next.set_count(0);
  preparing_ = std::async(std::launch::async, [client = client_, next] { client.Batches(next); });
}

v1::StreamBatchesRequest FeedbackStream::Checkpoint() {
  SendReports();
  AwaitReports();
  FollowRounds();
  return request_;
}

}  // namespace varibatch::client
