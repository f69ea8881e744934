#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/cli/commands.h"
#include "client/cli/messages.h"
#include "client/cli/reading.h"
#include "client/cli/terminal.h"
#include "core/base/error.h"
#include "core/io/wording.h"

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

// The range of a number, or the first few texts with their rows.
std::string ValuesOf(const v1::AttributeInfo& info) {
  if (info.has_minimum()) return absl::StrFormat("%.15g to %.15g", info.minimum(), info.maximum());
  constexpr int kMostShown = 8;
  const std::map<std::string, int64_t> in_order(info.values().begin(), info.values().end());
  std::string text;
  for (int shown = 0; const auto& [value, rows] : in_order) {
    if (shown++ == kMostShown) return text + ", ...";
    absl::StrAppend(&text, text.empty() ? "" : ", ", io::Quoted(value), " (", rows, ")");
  }
  return text;
}

void PrintAttributes(const v1::DatasetInfo& info) {
  if (info.attributes().empty()) return;
  std::vector<std::vector<std::string>> table = {{}, {"attribute", "type", "distinct", "values"}};
  for (const v1::AttributeInfo& each : info.attributes()) {
    const std::string type = absl::AsciiStrToLower(v1::AttributeType_Name(each.type()));
    table.push_back({each.name(), std::string(absl::StripPrefix(type, "attribute_type_")),
                     absl::StrCat(each.value_count()), ValuesOf(each)});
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
  if (flags.json) return;
  PrintAttributes(info);
  if (info.classes().empty()) return;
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
  PrintDatasets(
      {Upload(client::Client(options), flags.name, *ReadAndReport(flags.source), flags.append)},
      flags.json);
}

void UploadSignals(const client::Options& options, const DatasetFlags& flags) {
  const auto signals = ReadAndReport(flags.source);
  if (signals->projected_from > 0) {
    Fail(Reason::kLimitExceeded, flags.source.features.native(),
         ": is too large to be made dense; project the signals to fewer columns");
  }
  const v1::SignalKind kind =
      flags.signal_kind == "embedding" ? v1::SIGNAL_KIND_EMBEDDING : v1::SIGNAL_KIND_GRADIENT;
  Print(client::Client(options).UploadSignals(flags.name, signals->columns(),
                                              signals->features.values, kind));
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
  request.mutable_attributes()->Assign(reading.attributes.begin(), reading.attributes.end());
  request.set_no_features(reading.no_features);
  request.set_keep_missing(reading.keep_missing);
  const v1::DatasetInfo info = client::Client(options).LoadDataset(request);
  Note(absl::StrCat(request.features(), ": ", info.read_summary()));
  PrintDatasets({info}, flags.json);
}

}  // namespace varibatch::cli
