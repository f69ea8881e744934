#pragma once

#include <functional>

#include "server/access/credentials.h"
#include "server/engine.h"
#include "server/rpc/call.h"
#include "varibatch/v1/service.grpc.pb.h"

namespace varibatch::server {

template <typename Response>
using Writer = grpc::internal::WriterInterface<Response>;

// The RPCs. StreamBatches holds no thread while it waits; each of the others has one of gRPC's.
class Service final : public v1::VaribatchService::Service {
 public:
  Service(Engine& engine, const CredentialFiles& credentials);

  grpc::Status SelectRows(grpc::ServerContext* context, const v1::SelectRowsRequest* request,
                          v1::SelectRowsResponse* response) override;
  grpc::Status UploadTarget(grpc::ServerContext* context,
                            grpc::ServerReader<v1::UploadTargetRequest>* reader,
                            v1::UploadTargetResponse* response) override;

  grpc::Status UploadDataset(grpc::ServerContext* context,
                             grpc::ServerReader<v1::UploadDatasetRequest>* reader,
                             v1::UploadDatasetResponse* response) override;
  grpc::Status LoadDataset(grpc::ServerContext* context, const v1::LoadDatasetRequest* request,
                           v1::LoadDatasetResponse* response) override;
  grpc::Status ListDatasets(grpc::ServerContext* context, const v1::ListDatasetsRequest* request,
                            v1::ListDatasetsResponse* response) override;
  grpc::Status DescribeDataset(grpc::ServerContext* context,
                               const v1::DescribeDatasetRequest* request,
                               v1::DescribeDatasetResponse* response) override;
  grpc::Status DeleteDataset(grpc::ServerContext* context, const v1::DeleteDatasetRequest* request,
                             v1::DeleteDatasetResponse* response) override;

  grpc::Status UploadSignals(grpc::ServerContext* context,
                             grpc::ServerReader<v1::UploadSignalsRequest>* reader,
                             v1::UploadSignalsResponse* response) override;
  grpc::Status ReportSignals(grpc::ServerContext* context, const v1::ReportSignalsRequest* request,
                             v1::ReportSignalsResponse* response) override;
  grpc::Status SealSignals(grpc::ServerContext* context, const v1::SealSignalsRequest* request,
                           v1::SealSignalsResponse* response) override;

  grpc::Status OpenCurriculum(grpc::ServerContext* context,
                              grpc::ServerReader<v1::OpenCurriculumRequest>* reader,
                              v1::OpenCurriculumResponse* response) override;
  grpc::Status DrawPrompts(grpc::ServerContext* context, const v1::DrawPromptsRequest* request,
                           v1::DrawPromptsResponse* response) override;
  grpc::Status ReportRewards(grpc::ServerContext* context, const v1::ReportRewardsRequest* request,
                             v1::ReportRewardsResponse* response) override;
  grpc::Status CloseCurriculum(grpc::ServerContext* context,
                               const v1::CloseCurriculumRequest* request,
                               v1::CloseCurriculumResponse* response) override;

  grpc::Status EvaluateMeanEmbedding(grpc::ServerContext* context,
                                     const v1::EvaluateMeanEmbeddingRequest* request,
                                     v1::EvaluateMeanEmbeddingResponse* response) override;
  grpc::Status TestMmd(grpc::ServerContext* context, const v1::TestMmdRequest* request,
                       v1::TestMmdResponse* response) override;
  grpc::Status TestHsic(grpc::ServerContext* context, const v1::TestHsicRequest* request,
                        v1::TestHsicResponse* response) override;

 private:
  grpc::Status WriteSelection(grpc::ServerContext* context,
                              const v1::StreamSelectionRequest* request,
                              Writer<v1::StreamSelectionResponse>* writer);
  grpc::Status WriteSignals(grpc::ServerContext* context, const v1::ReadSignalsRequest* request,
                            Writer<v1::ReadSignalsResponse>* writer);
  grpc::Status WriteEstimates(grpc::ServerContext* context,
                              const v1::EstimatePromptsRequest* request,
                              Writer<v1::EstimatePromptsResponse>* writer);
  grpc::Status WriteInspection(grpc::ServerContext* context,
                               const v1::InspectSamplerRequest* request,
                               Writer<v1::InspectSamplerResponse>* writer);

  // gRPC takes in a lone request before its RPC begins. These have it wait until the caller is
  // known.
  template <typename Request, typename Response>
  void Guard(std::string_view rpc,
             grpc::Status (Service::*body)(grpc::ServerContext*, const Request*, Response*));
  template <typename Request, typename Response>
  void GuardWriter(std::string_view rpc,
                   grpc::Status (Service::*body)(grpc::ServerContext*, const Request*,
                                                 Writer<Response>*));
  // OK if the caller is known and `read` got the request.
  grpc::Status Receive(std::string_view rpc, grpc::ServerContext& context,
                       const std::function<bool()>& read);

  // Runs `body` for an authorised caller, and turns what it throws into a status.
  grpc::Status Handle(std::string_view rpc, grpc::ServerContext& context, Role needed,
                      const std::function<void(Call&)>& body);
  // The same for a statistic, which counts as a stream while it runs.
  grpc::Status Compute(std::string_view rpc, grpc::ServerContext& context,
                       const google::protobuf::Message& request,
                       const std::function<void(Call&, Computation&)>& body);
  // The same for a call on an open curriculum. `body` gets the run, and a check for its waits.
  template <typename Request, typename Body>
  grpc::Status UseRun(std::string_view rpc, grpc::ServerContext& context, const Request& request,
                      const Body& body);

  Engine& engine_;
  const CredentialFiles& credentials_;
};

}  // namespace varibatch::server
