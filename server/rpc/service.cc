#include "server/rpc/service.h"

#include <algorithm>

#include "core/data/missing_values.h"
#include "core/stats/independence.h"
#include "core/stats/two_sample.h"
#include "server/access/data_root.h"
#include "server/base/current_error.h"
#include "server/datasets/upload.h"
#include "server/monitoring/log.h"
#include "server/rpc/progress.h"
#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

constexpr Index kDatasetsInPage = 1000;
constexpr Index kMarginalsInMessage = 131'072;

template <typename Request>
TestOptions OptionsOf(const Request& request) {
  return {FromProto(request.kernel()),
          request.has_permutations() ? std::optional(request.permutations()) : std::nullopt,
          request.seed()};
}

}  // namespace

grpc::Status Service::Handle(std::string_view rpc, grpc::ServerContext& context, Role needed,
                             const std::function<void(Call&)>& body) {
  Call call(rpc, context, engine_, credentials_);
  try {
    call.Authorize(needed);
    body(call);
  } catch (...) {
    return call.Conclude(CurrentError());
  }
  return call.Conclude(std::nullopt);
}

grpc::Status Service::Compute(std::string_view rpc, grpc::ServerContext& context,
                              const google::protobuf::Message& request,
                              const std::function<void(Call&, Computation&)>& body) {
  return Handle(rpc, context, Role::kReader, [&](Call& call) {
    RefuseUnknownFields(request);
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kRead);
    Computation computation = call.NewComputation();
    body(call, computation);
  });
}

grpc::Status Service::UploadDataset(grpc::ServerContext* context,
                                    grpc::ServerReader<v1::UploadDatasetRequest>* reader,
                                    v1::UploadDatasetResponse* response) {
  return Handle("UploadDataset", *context, Role::kTrainer, [&](Call& call) {
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kWrite);
    v1::UploadDatasetRequest request;
    if (!reader->Read(&request) || !request.has_header()) {
      Fail(Reason::kInvalidRequest, "an upload must begin with a header");
    }
    RefuseUnknownFields(request);
    const v1::UploadHeader header = request.header();
    const std::string name = call.About(header.name(), Role::kAdmin);
    engine_.registry().CheckRoomFor(name);
    Upload upload = BeginUpload(header, engine_.options().limits.upload_bytes);
    while (reader->Read(&request)) AddChunk(request, upload);
    call.Confirm();
    std::shared_ptr<const Dataset> dataset = std::move(upload).Finish();
    if (!header.keep_missing()) RefuseMissingValues(*dataset, "keep_missing=True");
    call.Confirm();
    if (const v1::AppendTo& base = header.append_to(); header.has_append_to()) {
      dataset = engine_.registry().Append(name, base.content_id(), base.rows(), *dataset);
    } else {
      engine_.registry().Put(name, dataset);
    }
    *response->mutable_dataset() = ToProto(header.name(), *dataset, /*with_classes=*/true);
    response->mutable_dataset()->set_read_summary(ToText(MissingValuesKept(*dataset)));
  });
}

grpc::Status Service::LoadDataset(grpc::ServerContext* context,
                                  const v1::LoadDatasetRequest* request,
                                  v1::LoadDatasetResponse* response) {
  return Handle("LoadDataset", *context, Role::kAdmin, [&](Call& call) {
    RefuseUnknownFields(*request);
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kWrite);
    auto [name, source] = FromProto(*request);
    const std::string stored = call.About(name);
    engine_.registry().CheckRoomFor(stored);
    const DataRoot root(engine_.options().data_root, call.rights());
    std::string summary;
    const auto dataset = engine_.files().ReadIntoMemory(
        root.Confine(source), [&](const auto& path) { root.Require(path); }, summary);
    call.Confirm();
    engine_.registry().Put(stored, dataset);
    *response->mutable_dataset() = ToProto(name, *dataset, /*with_classes=*/true);
    response->mutable_dataset()->set_read_summary(ToText(summary));
  });
}

grpc::Status Service::ListDatasets(grpc::ServerContext* context,
                                   const v1::ListDatasetsRequest* request,
                                   v1::ListDatasetsResponse* response) {
  return Handle("ListDatasets", *context, Role::kReader, [&](Call& call) {
    RefuseUnknownFields(*request);
    const Rights& rights = call.rights();
    auto page = engine_.registry().List(request->page_token(), kDatasetsInPage + 1,
                                        [&](const std::string& stored) {
                                          const auto name = rights.GivenName(stored);
                                          return name && rights.Allow(Role::kReader, *name);
                                        });
    if (std::ssize(page) > kDatasetsInPage) {
      page.pop_back();
      response->set_next_page_token(page.back().name);
    }
    for (const auto& [stored, dataset, damage] : page) {
      const std::string name = rights.GivenName(stored).value_or("");
      v1::DatasetInfo& info = *response->add_datasets();
      if (dataset) info = ToProto(name, *dataset, /*with_classes=*/false);
      info.set_name(name);
      info.set_damage(ToText(damage));
    }
  });
}

grpc::Status Service::DescribeDataset(grpc::ServerContext* context,
                                      const v1::DescribeDatasetRequest* request,
                                      v1::DescribeDatasetResponse* response) {
  return Handle("DescribeDataset", *context, Role::kReader, [&](Call& call) {
    RefuseUnknownFields(*request);
    const auto dataset = engine_.registry().Find(call.About(request->name()));
    *response->mutable_dataset() = ToProto(request->name(), *dataset, /*with_classes=*/true);
  });
}

grpc::Status Service::DeleteDataset(grpc::ServerContext* context,
                                    const v1::DeleteDatasetRequest* request,
                                    v1::DeleteDatasetResponse* /*response*/) {
  return Handle("DeleteDataset", *context, Role::kTrainer, [&](Call& call) {
    RefuseUnknownFields(*request);
    engine_.registry().Remove(call.About(request->name(), Role::kAdmin));
  });
}

grpc::Status Service::WriteInspection(grpc::ServerContext* context,
                                      const v1::InspectSamplerRequest* request,
                                      Writer<v1::InspectSamplerResponse>* writer) {
  return Compute("InspectSampler", *context, *request, [&](Call& call, Computation& computation) {
    ValidateBatchSize(request->spec().batch_size(), engine_.options().limits.batch_size);
    const auto dataset = engine_.registry().Find(call.About(request->dataset()));
    SamplerSpec spec = FromProto(request->spec());
    spec.signals = engine_.snapshots().Find(*dataset, request->spec().signals());
    auto progress =
        request->report_progress() ? WriteProgress(computation, *writer) : std::jthread();
    const Inspection inspection = Inspect(
        dataset, spec, request->has_batches() ? std::optional(request->batches()) : std::nullopt,
        computation);
    progress = {};
    v1::InspectSamplerResponse response;
    *response.mutable_summary() = ToProto(inspection);
    if (!writer->Write(response)) throw Cancelled();
    response.Clear();
    const Buffer<double>& marginals = inspection.marginals;
    for (Index first = 0; first < marginals.size(); first += kMarginalsInMessage) {
      const auto part =
          marginals.Slice(first, std::min(first + kMarginalsInMessage, marginals.size()));
      response.mutable_marginals()->Assign(part.begin(), part.end());
      if (!writer->Write(response)) throw Cancelled();
    }
  });
}

grpc::Status Service::EvaluateMeanEmbedding(grpc::ServerContext* context,
                                            const v1::EvaluateMeanEmbeddingRequest* request,
                                            v1::EvaluateMeanEmbeddingResponse* response) {
  return Compute(
      "EvaluateMeanEmbedding", *context, *request, [&](Call& call, Computation& computation) {
        const auto dataset = engine_.registry().Find(call.About(request->dataset()));
        const std::vector<float> points = ToFloats("points", request->points());
        const EmbeddingQuery query{FromProto(request->kernel()), FromProto(request->target()),
                                   request->rows(), points};
        *response = ToProto(varibatch::EvaluateMeanEmbedding(dataset, query, computation));
      });
}

grpc::Status Service::TestMmd(grpc::ServerContext* context, const v1::TestMmdRequest* request,
                              v1::TestMmdResponse* response) {
  return Compute("TestMmd", *context, *request, [&](Call& call, Computation& computation) {
    const Registry& registry = engine_.registry();
    const RowSet first{registry.Find(call.About(request->first().dataset())),
                       request->first().rows()};
    const RowSet second{registry.Find(call.About(request->second().dataset())),
                        request->second().rows()};
    *response->mutable_result() =
        ToProto(varibatch::TestMmd(first, second, OptionsOf(*request), computation));
  });
}

grpc::Status Service::TestHsic(grpc::ServerContext* context, const v1::TestHsicRequest* request,
                               v1::TestHsicResponse* response) {
  return Compute("TestHsic", *context, *request, [&](Call& call, Computation& computation) {
    const Registry& registry = engine_.registry();
    const auto dataset = registry.Find(call.About(request->dataset()));
    const auto other = request->other_dataset().empty()
                           ? nullptr
                           : registry.Find(call.About(request->other_dataset()));
    *response->mutable_result() = ToProto(varibatch::TestHsic(
        dataset, other, FromProto(request->other_kernel()), OptionsOf(*request), computation));
  });
}

}  // namespace varibatch::server
