#include "varibatch/batch_stream.h"

#include "client/cpp/connection.h"

namespace varibatch::client {

// One call of StreamBatches.
class BatchCall {
 public:
  BatchCall(const Failover& failover, const v1::StreamBatchesRequest& request)
      : attempt_(failover.Begin(Liveness::kSendsProgress)) {
    grpc::ClientContext& context = *attempt_->context;
    attempt_->watchdog.Expect();
    reader_ = attempt_->stub.StreamBatches(&context, request);
    attempt_->watchdog.Hear();
  }
  ~BatchCall() { attempt_->context->TryCancel(); }

  bool Read(v1::StreamBatchesResponse& response) {
    attempt_->watchdog.Expect();
    if (!reader_->Read(&response)) return false;
    attempt_->watchdog.Hear();
    return true;
  }
  grpc::Status Finish() { return reader_->Finish(); }
  const Attempt& attempt() const { return *attempt_; }

  bool has_plan = false;

 private:
  std::unique_ptr<Attempt> attempt_;
  std::unique_ptr<grpc::ClientReader<v1::StreamBatchesResponse>> reader_;
};

class BatchStream::State {
 public:
  State(std::shared_ptr<const Connection> connection, v1::StreamBatchesRequest request,
        ProgressCallback on_progress)
      : connection_(std::move(connection)),
        failover_(*connection_),
        request_(std::move(request)),
        on_progress_(std::move(on_progress)) {
    // So that a long computation is not taken for a stall.
    request_.set_report_progress(true);
    while (plan_.plan_id().empty()) Receive();
  }

  const v1::Batch* Next() {
    while (position_ == response_.batches_size()) {
      if (request_.has_count() && request_.count() == 0) return nullptr;
      Receive();
    }
    request_.set_start_step(request_.start_step() + 1);
    if (request_.has_count()) request_.set_count(request_.count() - 1);
    return &response_.batches(position_++);
  }

  const v1::Plan& plan() const { return plan_; }
  int64_t next_step() const { return request_.start_step(); }

 private:
  Standing standing() const {
    if (!plan_.plan_id().empty()) return Standing::kBegun;
    const bool continues = request_.start_step() > 0 || !request_.plan_id().empty();
    return continues ? Standing::kContinuing : Standing::kNew;
  }

  // Reads one message, or gets ready for another attempt.
  void Receive() {
    if (!call_) call_ = std::make_unique<BatchCall>(failover_, request_);
    position_ = 0;
    if (!call_->Read(response_)) {
      response_.Clear();
      const std::unique_ptr<BatchCall> ended = std::move(call_);
      const grpc::Status status = ended->Finish();
      failover_.AfterFailure(status.ok() ? EndedEarly() : status, ended->attempt(), standing());
    } else if (response_.has_plan()) {
      // It would give the batches of its own first algorithms, without saying so.
      if (!response_.plan().has_sealing()) {
        throw Error(grpc::StatusCode::FAILED_PRECONDITION,
                    "the server is older than version 0.2.0; upgrade it", "SERVER_TOO_OLD");
      }
      for (const std::string& warning : response_.plan().warnings()) connection_->Warn(warning);
      plan_ = response_.plan();
      call_->has_plan = true;
      request_.set_plan_id(plan_.plan_id());
    } else {
      failover_.AfterProgress();
      if (response_.has_progress() && on_progress_ && !call_->has_plan)
        on_progress_(response_.progress());
    }
  }

  std::shared_ptr<const Connection> connection_;
  Failover failover_;
  // Always asks for exactly the batches that have not been returned.
  v1::StreamBatchesRequest request_;
  ProgressCallback on_progress_;
  v1::Plan plan_;
  std::unique_ptr<BatchCall> call_;
  // Parsing into the same message reuses its arrays, so a batch costs no allocation or copy.
  v1::StreamBatchesResponse response_;
  int position_ = 0;
};

BatchStream::BatchStream(std::shared_ptr<const Connection> connection,
                         v1::StreamBatchesRequest request, ProgressCallback on_progress)
    : state_(std::make_unique<State>(std::move(connection), std::move(request),
                                     std::move(on_progress))) {}
BatchStream::BatchStream(BatchStream&&) noexcept = default;
BatchStream& BatchStream::operator=(BatchStream&&) noexcept = default;
BatchStream::~BatchStream() = default;

const v1::Batch* BatchStream::Next() { return state_->Next(); }
const v1::Plan& BatchStream::plan() const { return state_->plan(); }
int64_t BatchStream::next_step() const { return state_->next_step(); }

}  // namespace varibatch::client
