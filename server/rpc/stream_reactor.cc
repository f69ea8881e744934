#include "server/rpc/stream_reactor.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include "server/base/current_error.h"
#include "server/rpc/call.h"
#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

v1::StreamBatchesRequest ParseRequest(grpc::ByteBuffer bytes) {
  v1::StreamBatchesRequest request;
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok() || !request.ParseFromZeroCopyStream(&reader)) {
    Fail(Reason::kInvalidRequest, "the message is not a StreamBatchesRequest");
  }
  RefuseUnknownFields(request);
  return request;
}

grpc::Slice Adopt(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  return {owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); },
          owned};
}

using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

class StreamReactor final : public Reactor, public StreamSink {
 public:
  StreamReactor(grpc::CallbackServerContext& context, Engine& engine,
                const CredentialFiles& credentials)
      : call_("StreamBatches", context, engine, credentials), engine_(engine) {
    try {
      call_.Authorize(Role::kReader);
      StartRead(&message_);
    } catch (...) {
      Close(CurrentError());
    }
  }

  BatchEncoder encoder() const override { return EncodeBatches; }

  void SendProgress(const Progress& progress) override {
    v1::StreamBatchesResponse response;
    *response.mutable_progress() = ToProto(progress);
    SendBatches({response.SerializeAsString()});
  }

  void SendPlan(const PreparedPlan& plan) override {
    v1::StreamBatchesResponse response;
    *response.mutable_plan() = ToProto(plan);
    SendBatches({response.SerializeAsString()});
  }

  void SendBatches(std::vector<std::string> parts) override {
    std::vector<grpc::Slice> slices;
    slices.reserve(parts.size());
    for (std::string& part : parts) slices.push_back(Adopt(std::move(part)));
    message_ = grpc::ByteBuffer(slices.data(), slices.size());
    StartWrite(&message_);
  }

  void Close(const std::optional<Error>& failure) override { Finish(call_.Conclude(failure)); }

 private:
  void OnReadDone(bool ok) override {
    try {
      if (!ok) throw Cancelled();
      Open();
    } catch (...) {
      Close(CurrentError());
      return;
    }
    stream_->Start();
  }

  void Open() {
    const v1::StreamBatchesRequest request = ParseRequest(std::exchange(message_, {}));
    std::string dataset = call_.About(request.dataset());
    StreamRequest asked = FromProto(request);
    asked.dataset = std::move(dataset);
    asked.is_allowed = call_.FollowRights();
    const absl::MutexLock lock(mutex_);
    if (is_cancelled_) throw Cancelled();
    stream_ = engine_.OpenStream(std::move(asked), *this);
  }

  void OnWriteDone(bool ok) override {
    message_.Clear();
    if (!ok) stream_->End(Cancelled());
    stream_->OnSent();
  }

  void OnCancel() override {
    absl::ReleasableMutexLock lock(mutex_);
    is_cancelled_ = true;
    const std::shared_ptr<BatchStream> stream = stream_;
    lock.Release();
    if (stream) stream->End(Cancelled());
  }

  void OnDone() override { delete this; }

  Call call_;
  Engine& engine_;
  // A cancellation may come while the request is read.
  absl::Mutex mutex_;
  bool is_cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  // Null until then, or if the request was refused outright.
  std::shared_ptr<BatchStream> stream_;
  grpc::ByteBuffer message_;
};

}  // namespace

Reactor* NewStreamReactor(grpc::CallbackServerContext& context, Engine& engine,
                          const CredentialFiles& credentials) {
  return new StreamReactor(context, engine, credentials);
}

}  // namespace varibatch::server
