// The part of Service that knows a caller from its headers, before its request is taken in.
#include <grpcpp/impl/server_callback_handlers.h>

#include "server/base/current_error.h"
#include "server/rpc/service.h"
#include "server/rpc/stream_reactor.h"

namespace varibatch::server {
namespace {

int IndexOf(std::string_view rpc) {
  return google::protobuf::DescriptorPool::generated_pool()
      ->FindServiceByName(v1::VaribatchService::service_full_name())
      ->FindMethodByName(rpc)
      ->index();
}

}  // namespace

grpc::Status Service::Receive(std::string_view rpc, grpc::ServerContext& context,
                              const std::function<bool()>& read) {
  Call call(rpc, context, engine_, credentials_);
  try {
    call.Authorize(Role::kReader);
    if (read()) return grpc::Status::OK;
    if (context.IsCancelled()) throw Cancelled();
    Fail(Reason::kInvalidRequest, "the message is not a request for ", rpc);
  } catch (...) {
    return call.Conclude(CurrentError());
  }
}

template <typename Request, typename Response>
void Service::Guard(std::string_view rpc,
                    grpc::Status (Service::*body)(grpc::ServerContext*, const Request*,
                                                  Response*)) {
  const auto serve = [=, this](grpc::ServerContext* context,
                               grpc::ServerUnaryStreamer<Request, Response>* stream) {
    Request request;
    Response response;
    grpc::Status status = Receive(rpc, *context, [&] { return stream->Read(&request); });
    if (status.ok()) status = (this->*body)(context, &request, &response);
    if (status.ok()) stream->WriteLast(response, {});
    return status;
  };
  MarkMethodStreamed(IndexOf(rpc),
                     new grpc::internal::StreamedUnaryHandler<Request, Response>(serve));
}

template <typename Request, typename Response>
void Service::GuardWriter(std::string_view rpc,
                          grpc::Status (Service::*body)(grpc::ServerContext*, const Request*,
                                                        Writer<Response>*)) {
  const auto serve = [=, this](grpc::ServerContext* context,
                               grpc::ServerSplitStreamer<Request, Response>* stream) {
    Request request;
    const grpc::Status status = Receive(rpc, *context, [&] { return stream->Read(&request); });
    return status.ok() ? (this->*body)(context, &request, stream) : status;
  };
  MarkMethodStreamed(IndexOf(rpc),
                     new grpc::internal::SplitServerStreamingHandler<Request, Response>(serve));
}

Service::Service(Engine& engine, const CredentialFiles& credentials)
    : engine_(engine), credentials_(credentials) {
  Guard("SelectRows", &Service::SelectRows);
  Guard("LoadDataset", &Service::LoadDataset);
  Guard("ListDatasets", &Service::ListDatasets);
  Guard("DescribeDataset", &Service::DescribeDataset);
  Guard("DeleteDataset", &Service::DeleteDataset);
  Guard("ReportSignals", &Service::ReportSignals);
  Guard("SealSignals", &Service::SealSignals);
  Guard("DrawPrompts", &Service::DrawPrompts);
  Guard("ReportRewards", &Service::ReportRewards);
  Guard("CloseCurriculum", &Service::CloseCurriculum);
  Guard("EvaluateMeanEmbedding", &Service::EvaluateMeanEmbedding);
  Guard("TestMmd", &Service::TestMmd);
  Guard("TestHsic", &Service::TestHsic);
  GuardWriter("StreamSelection", &Service::WriteSelection);
  GuardWriter("ReadSignals", &Service::WriteSignals);
  GuardWriter("EstimatePrompts", &Service::WriteEstimates);
  GuardWriter("InspectSampler", &Service::WriteInspection);

  using Handler = grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>;
  const auto react = [this](grpc::CallbackServerContext* context) {
    return NewStreamReactor(*context, engine_, credentials_);
  };
  // The first sets only how the request is read, and the second that the RPC holds no thread.
  MarkMethodStreamed(IndexOf("StreamBatches"), new Handler(react));
  MarkMethodRawCallback(IndexOf("StreamBatches"), new Handler(react));
}

}  // namespace varibatch::server
