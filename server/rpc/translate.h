#pragma once

#include <grpcpp/support/status.h>

#include <string>

#include "core/prepare/prepared_plan.h"
#include "core/prepare/selection.h"
#include "core/stats/evaluate_embedding.h"
#include "core/stats/inspect.h"
#include "core/stats/significance.h"
#include "server/datasets/upload.h"
#include "server/options.h"
#include "server/rpc/spec_message.h"
#include "server/streaming/stream_request.h"
#include "varibatch/v1/service.pb.h"

// Maps between the protocol's messages and core's types, in from_proto.cc and to_proto.cc.
namespace varibatch::server {

// Refuses fields from a newer protocol. Ignoring one, such as a new method, would silently give
// other batches than were asked for. A reserved field is passed over, since stored requests have
// it.
void RefuseUnknownFields(const google::protobuf::Message& request);

StreamRequest FromProto(const v1::StreamBatchesRequest& request);
NamedSource FromProto(const v1::LoadDatasetRequest& request);
Upload BeginUpload(const v1::UploadHeader& header, Index most_bytes);
void AddChunk(const v1::UploadDatasetRequest& request, Upload& upload);
std::vector<float> ToFloats(std::string_view field, const std::string& bytes);

v1::Plan ToProto(const PreparedPlan& plan);
v1::SelectRowsResponse ToProto(const Selection& selection);
v1::Progress ToProto(const Progress& progress);
v1::DatasetInfo ToProto(const std::string& name, const Dataset& dataset, bool with_classes);
v1::EvaluateMeanEmbeddingResponse ToProto(const EmbeddingValues& embedding);
v1::TestResult ToProto(const TestResult& result);
v1::SamplerSummary ToProto(const Inspection& inspection);

// A BatchEncoder: a serialised StreamBatchesResponse.
std::string EncodeBatches(RankSlicer& slicer, StepRange steps);

// Bytes from a file or a client as the valid UTF-8 that a string field must hold.
std::string ToText(std::string_view bytes);

grpc::Status ToStatus(const Error& error);

}  // namespace varibatch::server
