// A request, from its bytes to its answer. The first byte chooses the RPC and the dataset.
#include <array>
#include <cmath>
#include <set>

#include "core/methods/table.h"
#include "core/stats/independence.h"
#include "core/stats/two_sample.h"
#include "server/base/name.h"
#include "server/datasets/upload.h"
#include "server/monitoring/stopwatch.h"
#include "server/rpc/translate.h"
#include "server/signals/feedback.h"
#include "tests/robustness/fuzz/target.h"

namespace varibatch::server {
namespace {

using Data = std::shared_ptr<const Dataset>;

// Has duplicate rows and all-zero rows, and the attributes "2", "5" and "17".
Data MakeDataset(Index rows, Index columns, bool labelled) {
  Matrix features = Matrix::Zeros(rows, columns);
  std::vector<int64_t> labels;
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < columns; ++i)
      features.Row(row)[i] = static_cast<float>(row * (i + 2) % 11);
    if (labelled) labels.push_back(row * row % 3);
  }
  std::vector<Attribute> attributes;
  for (const Index period : {2, 5, 17}) {
    std::vector<int64_t> values(rows);
    for (Index row = 0; row < rows; ++row) values[row] = row % period;
    attributes.push_back(Attribute::OfIntegers(absl::StrCat(period), values));
  }
  return Dataset::Create(std::move(features), Labels::From(labels), 0, std::move(attributes));
}

template <typename Message>
Message Parse(std::string_view bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) Fail(Reason::kInvalidRequest, "not a message");
  RefuseUnknownFields(message);
  return message;
}

void Stream(std::string_view bytes, const Data& dataset, Computation& computation) {
  const StreamRequest request = FromProto(Parse<v1::StreamBatchesRequest>(bytes));
  ValidateName("dataset", request.dataset);
  request.Validate(Limits().batch_size);
  const auto plan = PreparedPlan::Of(
      dataset, request.spec, {request.report_mmd, request.shard.world_size, request.plan_id},
      computation);
  fuzz::Expect(!ToProto(*plan).plan_id().empty(), "a plan has an id");
  const StepRange step{request.start_step, request.start_step + 1};
  const StepRange span = plan->SpanOf(step.first);
  fuzz::Expect(span.first <= step.first && step.first < span.last, "a span holds its step");
  const Batches batches = plan->Draw(step);
  const std::set rows(batches.indices.begin(), batches.indices.end());
  fuzz::Expect(std::ssize(rows) == request.spec.batch_size, "a batch has k distinct rows");
  fuzz::Expect(*rows.begin() >= 0 && *rows.rbegin() < dataset->rows(), "its rows exist");
  fuzz::Expect(std::ranges::all_of(batches.weights, [](float w) { return std::isfinite(w); }),
               "its weights are finite");
  RankSlicer slicer(batches, request.shard, plan->micro_batches());
  Parse<v1::StreamBatchesResponse>(EncodeBatches(slicer, step));
}

void Summarize(std::string_view bytes, const Data& dataset, Computation& computation) {
  const auto request = Parse<v1::InspectSamplerRequest>(bytes);
  ValidateBatchSize(request.spec().batch_size(), Limits().batch_size);
  ToProto(Inspect(dataset, FromProto(request.spec()), request.batches(), computation));
}

void Embed(std::string_view bytes, const Data& dataset, Computation& computation) {
  const auto request = Parse<v1::EvaluateMeanEmbeddingRequest>(bytes);
  const std::vector<float> points = ToFloats("points", request.points());
  ToProto(EvaluateMeanEmbedding(
      dataset, {FromProto(request.kernel()), FromProto(request.target()), request.rows(), points},
      computation));
}

void ExpectProbability(const TestResult& result) {
  fuzz::Expect(result.p_value > 0 && result.p_value <= 1, "a p-value is a probability");
}

void Compare(std::string_view bytes, const Data& dataset, Computation& computation) {
  const auto request = Parse<v1::TestMmdRequest>(bytes);
  ExpectProbability(TestMmd({dataset, request.first().rows()}, {dataset, request.second().rows()},
                            {FromProto(request.kernel()), request.permutations(), request.seed()},
                            computation));
}

void Relate(std::string_view bytes, const Data& dataset, Computation& computation) {
  const auto request = Parse<v1::TestHsicRequest>(bytes);
  ExpectProbability(TestHsic(dataset, request.other_dataset().empty() ? nullptr : dataset,
                             FromProto(request.other_kernel()),
                             {FromProto(request.kernel()), request.permutations(), request.seed()},
                             computation));
}

// Each message follows one byte that gives its length.
void Store(std::string_view bytes, const Data& /*dataset*/, Computation& /*computation*/) {
  std::optional<Upload> upload;
  while (!bytes.empty()) {
    const std::string_view message = bytes.substr(1, static_cast<uint8_t>(bytes[0]));
    bytes.remove_prefix(1 + message.size());
    const auto request = Parse<v1::UploadDatasetRequest>(message);
    if (upload) {
      AddChunk(request, *upload);
    } else {
      upload = BeginUpload(request.header(), Index{1} << 20);
    }
  }
  if (upload) ToProto("name", *std::move(*upload).Finish(), /*with_classes=*/true);
}

// Reports twice and seals, then draws a batch on the result.
void FeedBack(std::string_view bytes, const Data& dataset, Computation& computation) {
  const auto request = Parse<v1::ReportSignalsRequest>(bytes);
  const auto report = [&] {
    return Report::From(dataset->rows(), FromProto(request.columns(), request.kind()),
                        request.rows(), request.steps(), ToFloats("values", request.values()));
  };
  const Round round{dataset, request.round().job(), request.round().epoch(),
                    request.round().base_signals()};
  LiveJobs jobs({2, 1 << 20}, 600);
  Snapshots snapshots("", {2, 1 << 20}, jobs);
  Feedback feedback("", {2, 1 << 20}, jobs, snapshots, {2, [](const std::string& /*signals*/) {}});
  fuzz::Expect(feedback.Add(round, report()) && feedback.Add(round, report()),
               "a new round is open");
  SamplerSpec spec = FromProto(v1::SamplerSpec());
  if (report().form.kind == SignalKind::kEmbedding) spec.method = &FindMethod("neighbors");
  spec.batch_size = CeilDiv(dataset->rows(), 6);
  spec.signals = snapshots.Find(*dataset, feedback.AwaitSeal(round, {}, 0, 0, [] {}).signals);
  const Batches batches = PreparedPlan::Of(dataset, spec, {}, computation)->Draw({0, 1});
  fuzz::Expect(
      std::set(batches.indices.begin(), batches.indices.end()).size() == batches.indices.size(),
      "a batch has distinct rows");
}

void Serve(std::string_view bytes) {
  static const std::array kDatasets = {MakeDataset(24, 3, true), MakeDataset(7, 20, false),
                                       MakeDataset(1, 1, true)};
  constexpr std::array kRpcs = {Stream, Summarize, Embed, Compare, Relate, Store, FeedBack};
  if (bytes.empty()) return;
  const auto choice = static_cast<uint8_t>(bytes[0]);
  StructureCache cache;
  ThreadPool no_helpers(0);
  // Like a client with a deadline: work that a cancellation cannot stop shows as a time-out.
  const Stopwatch stopwatch;
  Computation computation(cache, no_helpers, [&] { return stopwatch.seconds() > 0.1; }, {1e8, 1e7});
  kRpcs[choice % kRpcs.size()](bytes.substr(1), kDatasets[choice / kRpcs.size() % kDatasets.size()],
                               computation);
}

}  // namespace
}  // namespace varibatch::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return varibatch::fuzz::Try(data, size, varibatch::server::Serve);
}
