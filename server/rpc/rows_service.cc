// The RPCs of Service that choose rows, or hold their weights.
#include "core/prepare/selection.h"
#include "server/rpc/progress.h"
#include "server/rpc/service.h"
#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

Buffer<double> ReadWeights(grpc::ServerReader<v1::UploadTargetRequest>& reader, Index rows) {
  Buffer<double> weights(rows);
  std::span<std::byte> rest = std::as_writable_bytes(weights.Slice(0, rows));
  for (v1::UploadTargetRequest request; reader.Read(&request);) {
    RefuseUnknownFields(request);
    if (request.has_header()) Fail(Reason::kInvalidRequest, "an upload must have one header");
    const auto bytes = std::as_bytes(std::span(request.weights()));
    if (bytes.size() > rest.size()) {
      Fail(Reason::kInvalidRequest, "the upload has more weights than its ", rows,
           " rows; send one for each");
    }
    std::ranges::copy(bytes, rest.begin());
    rest = rest.subspan(bytes.size());
  }
  if (!rest.empty()) {
    Fail(Reason::kInvalidRequest, "the upload ended ", rest.size(),
         " bytes short; send a float64 for each row");
  }
  return weights;
}

v1::SelectRowsResponse Select(const std::shared_ptr<const Dataset>& dataset,
                              const v1::SelectRowsRequest& request, Computation& computation,
                              Buffer<Index>* nearest) {
  v1::SamplerSpec asked = request.spec();
  if (asked.method_case() == v1::SamplerSpec::METHOD_NOT_SET) asked.mutable_coverage();
  if (!asked.signals().empty())
    Fail(Reason::kInvalidRequest, "select takes no signals; leave them out");
  RequireRange("the number of rows to select", asked.batch_size(), 1,
               std::min(dataset->rows(), StreamRequest::kMostRowsForRank));
  return ToProto(SelectRows(dataset, FromProto(asked), request.given(), computation, nearest));
}

}  // namespace

grpc::Status Service::SelectRows(grpc::ServerContext* context, const v1::SelectRowsRequest* request,
                                 v1::SelectRowsResponse* response) {
  return Compute("SelectRows", *context, *request, [&](Call& call, Computation& computation) {
    const auto dataset = engine_.registry().Find(call.About(request->dataset()));
    *response = Select(dataset, *request, computation, nullptr);
  });
}

grpc::Status Service::WriteSelection(grpc::ServerContext* context,
                                     const v1::StreamSelectionRequest* request,
                                     Writer<v1::StreamSelectionResponse>* writer) {
  return Compute("StreamSelection", *context, *request, [&](Call& call, Computation& computation) {
    constexpr Index kRowsInMessage = Index{1} << 18;
    const auto dataset = engine_.registry().Find(call.About(request->selection().dataset()));
    Buffer<Index> nearest;
    v1::StreamSelectionResponse response;
    std::jthread progress = WriteProgress(computation, *writer);
    *response.mutable_selection() =
        Select(dataset, request->selection(), computation, request->nearest() ? &nearest : nullptr);
    progress = {};
    response.set_nearest_count(nearest.size());
    if (!writer->Write(response)) throw Cancelled();
    response.Clear();
    for (Index first = 0; first < nearest.size(); first += kRowsInMessage) {
      const auto part = nearest.Slice(first, std::min(first + kRowsInMessage, nearest.size()));
      response.mutable_nearest()->Assign(part.begin(), part.end());
      if (!writer->Write(response)) throw Cancelled();
    }
  });
}

// A reader may send the same weights within any request, so it needs no higher role.
grpc::Status Service::UploadTarget(grpc::ServerContext* context,
                                   grpc::ServerReader<v1::UploadTargetRequest>* reader,
                                   v1::UploadTargetResponse* response) {
  return Handle("UploadTarget", *context, Role::kReader, [&](Call& call) {
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kRead);
    v1::UploadTargetRequest request;
    if (!reader->Read(&request) || !request.has_header()) {
      Fail(Reason::kInvalidRequest, "an upload must begin with a header");
    }
    RefuseUnknownFields(request);
    const auto dataset = engine_.registry().Find(call.About(request.header().dataset()));
    if (request.header().rows() != dataset->rows()) {
      Fail(Reason::kInvalidRequest, "the target has ", request.header().rows(), " weights for ",
           dataset->rows(), " rows; give one for each row");
    }
    Computation computation = call.NewComputation();
    response->set_id(Target::Hold(*dataset, ReadWeights(*reader, dataset->rows()), computation));
  });
}

}  // namespace varibatch::server
