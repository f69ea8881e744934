#include "varibatch/client.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cpp/connection.h"

namespace varibatch::client {
namespace {

// Together under 4 MiB, with labels of ten bytes and names of two hundred.
constexpr size_t kValuesPerChunk = size_t{1} << 18;
constexpr size_t kLabelsPerChunk = size_t{1} << 16;
constexpr size_t kRowsPerChunk = size_t{1} << 14;
constexpr size_t kNamesPerChunk = size_t{1} << 12;
constexpr size_t kTextBytesPerChunk = size_t{1} << 20;

template <typename Request, typename Response>
Response Call(Failover failover,
              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
              const Request& request) {
  Response response;
  failover.Run([&](Stub& stub, grpc::ClientContext* context) {
    return (stub.*method)(context, request, &response);
  });
  return response;
}

template <typename Response>
void PassOnProgress(const Response& response, const ProgressCallback& on_progress) {
  if (!on_progress || response.stage().empty()) return;
  v1::Progress progress;
  progress.set_stage(response.stage());
  progress.set_fraction(response.fraction());
  on_progress(progress);
}

template <typename T>
std::span<const T> TakeFront(std::span<const T>& values, size_t most) {
  const std::span<const T> front = values.first(std::min(most, values.size()));
  values = values.subspan(front.size());
  return front;
}

// Moves the front of `rest` into `chunk`; false when nothing is left.
bool TakeChunk(DatasetView& rest, v1::UploadChunk& chunk) {
  const auto features = TakeFront(rest.features, kValuesPerChunk);
  const auto labels = TakeFront(rest.labels, kLabelsPerChunk);
  const auto names = TakeFront(rest.label_names, kNamesPerChunk);
  chunk.set_features(reinterpret_cast<const char*>(features.data()), features.size_bytes());
  chunk.mutable_labels()->Assign(labels.begin(), labels.end());
  chunk.mutable_label_names()->Assign(names.begin(), names.end());
  const auto columns = TakeFront(rest.entry_columns, kValuesPerChunk);
  chunk.set_entry_columns(reinterpret_cast<const char*>(columns.data()), columns.size_bytes());
  chunk.clear_row_entries();
  for (size_t i = 0; i < kRowsPerChunk && rest.row_starts.size() > 1; ++i) {
    const int64_t start = TakeFront(rest.row_starts, 1)[0];
    chunk.add_row_entries(rest.row_starts[0] - start);
  }
  return chunk.ByteSizeLong() > 0;
}

int64_t RowsOf(const AttributeView& attribute) {
  if (!attribute.reals.empty()) return std::ssize(attribute.reals);
  return attribute.integers.empty() ? std::ssize(attribute.texts) : std::ssize(attribute.integers);
}

v1::AttributeType TypeOf(const AttributeView& attribute) {
  if (!attribute.reals.empty()) return v1::ATTRIBUTE_TYPE_REAL;
  return attribute.texts.empty() ? v1::ATTRIBUTE_TYPE_INTEGER : v1::ATTRIBUTE_TYPE_TEXT;
}

// Calls `write` with each chunk until it returns false.
template <typename Write>
bool WriteAttribute(AttributeView rest, const Write& write) {
  const bool text_for_each_row = rest.integers.empty();
  for (int64_t row = 0; rest.integers.size() + rest.reals.size() + rest.texts.size() > 0;) {
    v1::UploadDatasetRequest request;
    v1::AttributeChunk& chunk = *request.mutable_chunk()->add_attributes();
    chunk.set_name(rest.name);
    const auto integers = TakeFront(rest.integers, kLabelsPerChunk);
    const auto reals = TakeFront(rest.reals, kLabelsPerChunk);
    chunk.mutable_integers()->Assign(integers.begin(), integers.end());
    chunk.mutable_reals()->Assign(reals.begin(), reals.end());
    for (size_t bytes = 0; bytes < kTextBytesPerChunk && !rest.texts.empty();) {
      bytes += rest.texts[0].size() + 16;
      chunk.add_texts(TakeFront(rest.texts, 1)[0]);
      if (text_for_each_row) chunk.add_integers(row++);
    }
    if (!write(request)) return false;
  }
  return true;
}

int64_t RowsOf(const DatasetView& dataset) {
  if (!dataset.row_starts.empty()) return std::ssize(dataset.row_starts) - 1;
  if (dataset.columns > 0) return std::ssize(dataset.features) / dataset.columns;
  return dataset.attributes.empty() ? std::ssize(dataset.labels) : RowsOf(dataset.attributes[0]);
}

v1::UploadDatasetRequest HeaderOf(const std::string& name, const DatasetView& dataset) {
  const bool sparse = !dataset.row_starts.empty();
  const bool featureless = dataset.columns == 0 && dataset.features.empty() && !sparse;
  if (!featureless &&
      (dataset.columns < 1 || (!sparse && std::ssize(dataset.features) % dataset.columns != 0))) {
    throw Error(grpc::StatusCode::INVALID_ARGUMENT,
                absl::StrCat(dataset.features.size(), " values do not make rows of ",
                             dataset.columns, " columns; check DatasetView::columns"));
  }
  v1::UploadDatasetRequest request;
  v1::UploadHeader& header = *request.mutable_header();
  header.set_name(name);
  header.set_rows(RowsOf(dataset));
  if (sparse) header.set_sparse_entries(std::ssize(dataset.features));
  header.set_columns(dataset.columns);
  header.set_keep_missing(dataset.keep_missing);
  header.set_has_labels(!dataset.labels.empty());
  for (const AttributeView& attribute : dataset.attributes) {
    v1::AttributeHeader& added = *header.add_attributes();
    added.set_name(attribute.name);
    added.set_type(TypeOf(attribute));
  }
  return request;
}

}  // namespace

Client::Client(Options options) : connection_(std::make_shared<Connection>(std::move(options))) {}

BatchStream Client::Batches(v1::StreamBatchesRequest request, ProgressCallback on_progress) const {
  return {connection_, std::move(request), std::move(on_progress)};
}

v1::SelectRowsResponse Client::SelectRows(const v1::SelectRowsRequest& request) const {
  return Call(Failover(*connection_), &Stub::SelectRows, request);
}

Selection Client::StreamSelection(const v1::StreamSelectionRequest& request,
                                  const ProgressCallback& on_progress) const {
  Selection selection;
  Failover(*connection_).Run([&](Stub& stub, grpc::ClientContext* context) {
    selection = {};
    int64_t expected = -1;
    const auto reader = stub.StreamSelection(context, request);
    for (v1::StreamSelectionResponse response; reader->Read(&response);) {
      PassOnProgress(response, on_progress);
      if (response.has_selection()) {
        selection.chosen = response.selection();
        expected = response.nearest_count();
      }
      selection.nearest.insert(selection.nearest.end(), response.nearest().begin(),
                               response.nearest().end());
    }
    const grpc::Status status = reader->Finish();
    return status.ok() && std::ssize(selection.nearest) != expected ? EndedEarly() : status;
  });
  return selection;
}

std::string Client::UploadTarget(const std::string& dataset,
                                 std::span<const double> weights) const {
  v1::UploadTargetResponse response;
  for (size_t replica = 0; replica < connection_->replicas().size(); ++replica) {
    Failover(*connection_, replica).Run([&](Stub& stub, grpc::ClientContext* context) {
      v1::UploadTargetRequest request;
      request.mutable_header()->set_dataset(dataset);
      request.mutable_header()->set_rows(std::ssize(weights));
      const auto writer = stub.UploadTarget(context, &response);
      for (std::span<const double> rest = weights; writer->Write(request) && !rest.empty();) {
        const auto values = TakeFront(rest, kValuesPerChunk / 2);
        request.set_weights(reinterpret_cast<const char*>(values.data()), values.size_bytes());
      }
      writer->WritesDone();
      return writer->Finish();
    });
  }
  return response.id();
}

v1::DatasetInfo Client::UploadDataset(const std::string& name, const DatasetView& dataset,
                                      const std::function<void(double)>& on_progress) const {
  v1::UploadDatasetRequest header = HeaderOf(name, dataset);
  if (dataset.append) {
    const v1::DatasetInfo before = DescribeDataset(name);
    header.mutable_header()->mutable_append_to()->set_content_id(before.content_id());
    header.mutable_header()->mutable_append_to()->set_rows(before.rows());
  }
  v1::UploadDatasetResponse response;
  for (size_t replica = 0; replica < connection_->replicas().size(); ++replica) {
    Failover(*connection_, replica).Run([&](Stub& stub, grpc::ClientContext* context) {
      v1::UploadDatasetRequest request = header;
      const auto writer = stub.UploadDataset(context, &response);
      DatasetView rest = dataset;
      const auto write = [&](const v1::UploadDatasetRequest& chunk) {
        if (on_progress) on_progress(0);
        return writer->Write(chunk);
      };
      bool open = writer->Write(request);
      for (const AttributeView& attribute : dataset.attributes) {
        open = open && WriteAttribute(attribute, write);
      }
      for (; open && TakeChunk(rest, *request.mutable_chunk()); open = writer->Write(request)) {
        if (!on_progress || dataset.features.empty()) continue;
        on_progress(1 - (static_cast<double>(rest.features.size()) /
                         static_cast<double>(dataset.features.size())));
      }
      writer->WritesDone();
      return writer->Finish();
    });
  }
  return response.dataset();
}

v1::DatasetInfo Client::LoadDataset(const v1::LoadDatasetRequest& request) const {
  v1::LoadDatasetResponse response;
  for (size_t replica = 0; replica < connection_->replicas().size(); ++replica) {
    response = Call(Failover(*connection_, replica), &Stub::LoadDataset, request);
  }
  return response.dataset();
}

void Client::DeleteDataset(const std::string& name) const {
  v1::DeleteDatasetRequest request;
  request.set_name(name);
  size_t absences = 0;
  for (size_t replica = 0; replica < connection_->replicas().size(); ++replica) {
    try {
      Call(Failover(*connection_, replica), &Stub::DeleteDataset, request);
    } catch (const Error& error) {
      const bool absent = error.code() == grpc::StatusCode::NOT_FOUND;
      if (!absent || ++absences == connection_->replicas().size()) throw;
    }
  }
}

std::vector<v1::DatasetInfo> Client::ListDatasets() const {
  std::vector<v1::DatasetInfo> datasets;
  v1::ListDatasetsRequest request;
  do {
    const auto page = Call(Failover(*connection_), &Stub::ListDatasets, request);
    datasets.insert(datasets.end(), page.datasets().begin(), page.datasets().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return datasets;
}

v1::DatasetInfo Client::DescribeDataset(const std::string& name) const {
  v1::DescribeDatasetRequest request;
  request.set_name(name);
  return Call(Failover(*connection_), &Stub::DescribeDataset, request).dataset();
}

std::string Client::UploadSignals(const std::string& dataset, int64_t columns,
                                  std::span<const float> signals, v1::SignalKind kind) const {
  v1::UploadSignalsResponse response;
  for (size_t replica = 0; replica < connection_->replicas().size(); ++replica) {
    Failover(*connection_, replica).Run([&](Stub& stub, grpc::ClientContext* context) {
      v1::UploadSignalsRequest request;
      request.mutable_header()->set_dataset(dataset);
      request.mutable_header()->set_rows(std::ssize(signals) / std::max<int64_t>(columns, 1));
      request.mutable_header()->set_columns(columns);
      request.mutable_header()->set_kind(kind);
      const auto writer = stub.UploadSignals(context, &response);
      for (std::span<const float> rest = signals; writer->Write(request) && !rest.empty();) {
        const auto values = TakeFront(rest, kValuesPerChunk);
        request.set_values(reinterpret_cast<const char*>(values.data()), values.size_bytes());
      }
      writer->WritesDone();
      return writer->Finish();
    });
  }
  return response.signals();
}

v1::ReportSignalsResponse Client::ReportSignals(const v1::ReportSignalsRequest& request) const {
  return Call(Failover(*connection_, 0), &Stub::ReportSignals, request);
}

std::vector<v1::ReadSignalsResponse> Client::ReadSignals(
    const v1::ReadSignalsRequest& request) const {
  std::vector<v1::ReadSignalsResponse> responses;
  Failover(*connection_, 0).Run([&](Stub& stub, grpc::ClientContext* context) {
    responses.clear();
    const auto reader = stub.ReadSignals(context, request);
    for (v1::ReadSignalsResponse response; reader->Read(&response);) responses.push_back(response);
    const grpc::Status status = reader->Finish();
    const bool is_whole = !responses.empty() && responses.back().has_sealed();
    return status.ok() && !is_whole ? EndedEarly() : status;
  });
  return responses;
}

v1::SealSignalsResponse Client::SealSignals(const v1::SealSignalsRequest& request) const {
  auto seal = Call(Failover(*connection_, 0), &Stub::SealSignals, request);
  if (seal.lost_rows() > 0) {
    connection_->Warn(absl::StrCat(
        "the server has lost the signals of ", seal.lost_rows(),
        " reported rows, which keep their old ones; give it a --state-dir, and see its log"));
  }
  return seal;
}

Client Client::FirstReplica() const {
  if (connection_->replicas().size() == 1) return *this;
  Options options = connection_->options();
  options.server = connection_->replicas()[0].address;
  return Client(std::move(options));
}

Inspection Client::InspectSampler(v1::InspectSamplerRequest request,
                                  const ProgressCallback& on_progress) const {
  if (on_progress) request.set_report_progress(true);
  Inspection inspection;
  Failover(*connection_).Run([&](Stub& stub, grpc::ClientContext* context) {
    inspection = {};
    const auto reader = stub.InspectSampler(context, request);
    for (v1::InspectSamplerResponse response; reader->Read(&response);) {
      PassOnProgress(response, on_progress);
      if (response.has_summary()) inspection.summary = response.summary();
      inspection.marginals.insert(inspection.marginals.end(), response.marginals().begin(),
                                  response.marginals().end());
    }
    const grpc::Status status = reader->Finish();
    const int64_t rows = inspection.summary.plan().rows();
    return status.ok() && (rows == 0 || std::ssize(inspection.marginals) < rows) ? EndedEarly()
                                                                                 : status;
  });
  return inspection;
}

v1::EvaluateMeanEmbeddingResponse Client::EvaluateMeanEmbedding(
    const v1::EvaluateMeanEmbeddingRequest& request) const {
  return Call(Failover(*connection_), &Stub::EvaluateMeanEmbedding, request);
}

v1::TestResult Client::TestMmd(const v1::TestMmdRequest& request) const {
  return Call(Failover(*connection_), &Stub::TestMmd, request).result();
}

v1::TestResult Client::TestHsic(const v1::TestHsicRequest& request) const {
  return Call(Failover(*connection_), &Stub::TestHsic, request).result();
}

}  // namespace varibatch::client
