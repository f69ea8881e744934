#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "varibatch/batch_stream.h"
#include "varibatch/error.h"
#include "varibatch/options.h"
#include "varibatch/v1/service.pb.h"

namespace varibatch::client {

// A named column beside the features, with a value for each row: give integers, reals or texts.
// With both integers and texts, each row's integer is a position in texts.
struct AttributeView {
  std::string name;
  std::span<const int64_t> integers{};
  std::span<const double> reals{};
  // In UTF-8.
  std::span<const std::string> texts{};
};

// A dataset in the caller's memory.
struct DatasetView {
  // 0 without features.
  int64_t columns = 0;
  // Row after row.
  std::span<const float> features{};
  // Optional. Each row's label: the integer itself, or a position in label_names if there are any.
  std::span<const int64_t> labels{};
  std::span<const std::string> label_names{};
  // For a sparse matrix, as compressed rows. Row i is the entries from row_starts[i] up to
  // row_starts[i + 1]; `features` has their values, and entry_columns their columns.
  std::span<const int64_t> row_starts{};
  std::span<const int32_t> entry_columns{};
  std::span<const AttributeView> attributes{};
  // Keep labels and attributes that look missing ("NA", or -1 beside 0, 1, 2) as values like any
  // other. By default the upload is refused.
  bool keep_missing = false;
  // Add these rows after those of the dataset, which must have the same columns and attributes.
  bool append = false;
};

struct Selection {
  v1::SelectRowsResponse chosen;
  // As in StreamSelectionResponse, if they were asked for.
  std::vector<int64_t> nearest;
};

struct Inspection {
  v1::SamplerSummary summary;
  // Each row's probability of being in a batch.
  std::vector<double> marginals;
};

// Calls block, ride out outages for Options::retry_timeout, and throw Error. Thread-safe.
// Copies share their connections, and a stream may outlive its client.
class Client {
 public:
  explicit Client(Options options = {});

  // Returns once the server has prepared the plan, and reports its progress until then.
  BatchStream Batches(v1::StreamBatchesRequest request, ProgressCallback on_progress = {}) const;

  // Rows in the order chosen, going on from request.given.
  v1::SelectRowsResponse SelectRows(const v1::SelectRowsRequest& request) const;
  // The same with progress, and with each row's nearest chosen one.
  Selection StreamSelection(const v1::StreamSelectionRequest& request,
                            const ProgressCallback& on_progress = {}) const;
  // Has every replica hold a weight for each row, and returns the id for CustomTarget. A server may
  // drop weights that no stream uses: after TARGET_NOT_FOUND, call this again.
  std::string UploadTarget(const std::string& dataset, std::span<const double> weights) const;

  // Replicas share no state, so these three go to every one of them.
  v1::DatasetInfo UploadDataset(const std::string& name, const DatasetView& dataset,
                                const std::function<void(double fraction)>& on_progress = {}) const;
  v1::DatasetInfo LoadDataset(const v1::LoadDatasetRequest& request) const;
  void DeleteDataset(const std::string& name) const;

  std::vector<v1::DatasetInfo> ListDatasets() const;
  v1::DatasetInfo DescribeDataset(const std::string& name) const;

  // Stores a signal of `columns` values for every row, on every replica. Returns the snapshot's id.
  std::string UploadSignals(const std::string& dataset, int64_t columns,
                            std::span<const float> signals,
                            v1::SignalKind kind = v1::SIGNAL_KIND_GRADIENT) const;
  // These two go to the first replica. FeedbackStream makes them for a training loop.
  v1::ReportSignalsResponse ReportSignals(const v1::ReportSignalsRequest& request) const;
  v1::SealSignalsResponse SealSignals(const v1::SealSignalsRequest& request) const;
  // What a checkpoint must hold of a round, so that it resumes on a server that has lost it.
  std::vector<v1::ReadSignalsResponse> ReadSignals(const v1::ReadSignalsRequest& request) const;
  // A client that never fails over.
  Client FirstReplica() const;

  Inspection InspectSampler(v1::InspectSamplerRequest request,
                            const ProgressCallback& on_progress = {}) const;
  v1::EvaluateMeanEmbeddingResponse EvaluateMeanEmbedding(
      const v1::EvaluateMeanEmbeddingRequest& request) const;
  v1::TestResult TestMmd(const v1::TestMmdRequest& request) const;
  v1::TestResult TestHsic(const v1::TestHsicRequest& request) const;

 private:
  friend class Curriculum;
  friend class FeedbackStream;

  std::shared_ptr<const Connection> connection_;
};

}  // namespace varibatch::client
