#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/messages.h"
#include "client/cli/reading.h"
#include "client/cli/terminal.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

void PrintDatasets(const std::vector<v1::DatasetInfo>& datasets, bool json) {
  if (json) {
    for (const v1::DatasetInfo& info : datasets) Print(ToJson(info));
    return;
  }
  std::vector<std::vector<std::string>> table = {{"name", "rows", "columns", "classes", "content"}};
  for (const v1::DatasetInfo& info : datasets) {
    std::string columns = absl::StrCat(info.columns());
    if (info.projected_columns() > 0) {
      absl::StrAppend(&columns, " projected to ", info.projected_columns());
    }
    table.push_back({info.name(), absl::StrCat(info.rows()), columns,
                     absl::StrCat(info.class_count()),
                     info.damage().empty() ? info.content_id() : "damaged: " + info.damage()});
  }
  PrintTable(table);
}

}  // namespace

void ListDatasets(const client::Options& options, const DatasetFlags& flags) {
  PrintDatasets(client::Client(options).ListDatasets(), flags.json);
}

void DescribeDataset(const client::Options& options, const DatasetFlags& flags) {
  const v1::DatasetInfo info = client::Client(options).DescribeDataset(flags.name);
  PrintDatasets({info}, flags.json);
  if (flags.json || info.classes().empty()) return;
  std::vector<std::vector<std::string>> table = {{}, {"label", "rows"}};
  for (const v1::ClassInfo& entry : info.classes()) {
    table.push_back({entry.label(), absl::StrCat(entry.rows())});
  }
  PrintTable(table);
}

void DeleteDataset(const client::Options& options, const DatasetFlags& flags) {
  client::Client(options).DeleteDataset(flags.name);
  Note("deleted " + flags.name);
}

void UploadDataset(const client::Options& options, const DatasetFlags& flags) {
  PrintDatasets({Upload(client::Client(options), flags.name, *ReadAndReport(flags.source))},
                flags.json);
}

void UploadSignals(const client::Options& options, const DatasetFlags& flags) {
  const auto signals = ReadAndReport(flags.source);
  if (signals->projected_from > 0) {
    Fail(Reason::kLimitExceeded, flags.source.features.native(),
         ": is too large to be made dense; project the signals to fewer columns");
  }
  Print(client::Client(options).UploadSignals(flags.name, signals->columns(),
                                              signals->features.values));
}

void LoadDataset(const client::Options& options, const DatasetFlags& flags) {
  v1::LoadDatasetRequest request;
  request.set_name(flags.name);
  request.set_features(flags.source.features.string());
  request.set_labels(flags.source.labels.string());
  const ReadOptions& reading = flags.source.options;
  request.set_label_column(reading.label_column);
  request.mutable_columns()->Assign(reading.columns.begin(), reading.columns.end());
  request.mutable_drop_columns()->Assign(reading.drop_columns.begin(), reading.drop_columns.end());
  request.set_standardize(reading.standardize);
  if (reading.header) request.set_header(*reading.header);
  if (reading.skip_lines) request.set_skip_lines(*reading.skip_lines);
  request.set_delimiter(reading.delimiter);
  request.set_decimal(reading.decimal);
  const v1::DatasetInfo info = client::Client(options).LoadDataset(request);
  Note(absl::StrCat(request.features(), ": ", info.read_summary()));
  PrintDatasets({info}, flags.json);
}

}  // namespace varibatch::cli
