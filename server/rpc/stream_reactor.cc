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

class StreamReactor final : public grpc::ServerWriteReactor<grpc::ByteBuffer>, public StreamSink {
 public:
  StreamReactor(grpc::CallbackServerContext& context, const grpc::ByteBuffer& bytes, Engine& engine,
                const CredentialFiles& credentials)
      : call_("StreamBatches", context, engine) {
    try {
      call_.Authorize(credentials.current()->tokens, Role::kReader);
      const v1::StreamBatchesRequest request = ParseRequest(bytes);
      // gRPC would keep the bytes, with any weights or rows in them, for as long as the stream
      // runs.
      const_cast<grpc::ByteBuffer&>(bytes).Clear();
      call_.About(request.dataset());
      StreamRequest asked = FromProto(request);
      asked.is_allowed = call_.FollowRights(credentials);
      stream_ = engine.OpenStream(std::move(asked), *this);
    } catch (...) {
      Close(CurrentError());
      return;
    }
    stream_->Start();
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
  void OnWriteDone(bool ok) override {
    message_.Clear();
    if (!ok) stream_->End(Cancelled());
    stream_->OnSent();
  }

  void OnCancel() override {
    if (stream_) stream_->End(Cancelled());
  }

  void OnDone() override { delete this; }

  Call call_;
  // Null if the request was refused outright.
  std::shared_ptr<BatchStream> stream_;
  grpc::ByteBuffer message_;
};

}  // namespace

grpc::ServerWriteReactor<grpc::ByteBuffer>* NewStreamReactor(grpc::CallbackServerContext& context,
                                                             const grpc::ByteBuffer& request,
                                                             Engine& engine,
                                                             const CredentialFiles& credentials) {
  return new StreamReactor(context, request, engine, credentials);
}

}  // namespace varibatch::server
