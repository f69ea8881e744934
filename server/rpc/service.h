#pragma once

#include <functional>

#include "server/access/credentials.h"
#include "server/engine.h"
#include "server/rpc/call.h"
#include "varibatch/v1/service.grpc.pb.h"

namespace varibatch::server {

// The RPCs. StreamBatches holds no thread while it waits; each of the others has one of gRPC's.
class Service final : public v1::VaribatchService::WithRawCallbackMethod_StreamBatches<
                          v1::VaribatchService::Service> {
 public:
  Service(Engine& engine, const CredentialFiles& credentials)
      : engine_(engine), credentials_(credentials) {}

  grpc::ServerWriteReactor<grpc::ByteBuffer>* StreamBatches(
      grpc::CallbackServerContext* context, const grpc::ByteBuffer* request) override;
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
  grpc::Status ReadSignals(grpc::ServerContext* context, const v1::ReadSignalsRequest* request,
                           grpc::ServerWriter<v1::ReadSignalsResponse>* writer) override;

  grpc::Status OpenCurriculum(grpc::ServerContext* context,
                              grpc::ServerReader<v1::OpenCurriculumRequest>* reader,
                              v1::OpenCurriculumResponse* response) override;
  grpc::Status DrawPrompts(grpc::ServerContext* context, const v1::DrawPromptsRequest* request,
                           v1::DrawPromptsResponse* response) override;
  grpc::Status ReportRewards(grpc::ServerContext* context, const v1::ReportRewardsRequest* request,
                             v1::ReportRewardsResponse* response) override;
  grpc::Status EstimatePrompts(grpc::ServerContext* context,
                               const v1::EstimatePromptsRequest* request,
                               grpc::ServerWriter<v1::EstimatePromptsResponse>* writer) override;
  grpc::Status CloseCurriculum(grpc::ServerContext* context,
                               const v1::CloseCurriculumRequest* request,
                               v1::CloseCurriculumResponse* response) override;

  grpc::Status InspectSampler(grpc::ServerContext* context,
                              const v1::InspectSamplerRequest* request,
                              grpc::ServerWriter<v1::InspectSamplerResponse>* writer) override;
  grpc::Status EvaluateMeanEmbedding(grpc::ServerContext* context,
                                     const v1::EvaluateMeanEmbeddingRequest* request,
                                     v1::EvaluateMeanEmbeddingResponse* response) override;
  grpc::Status TestMmd(grpc::ServerContext* context, const v1::TestMmdRequest* request,
                       v1::TestMmdResponse* response) override;
  grpc::Status TestHsic(grpc::ServerContext* context, const v1::TestHsicRequest* request,
                        v1::TestHsicResponse* response) override;

 private:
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
