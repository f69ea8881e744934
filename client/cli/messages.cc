#include "client/cli/messages.h"

#include <google/protobuf/json/json.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/interruption.h"
#include "client/cli/terminal.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

constexpr Index kMostListedRows = Index{1} << 26;

std::vector<Index> ReadRows(const std::string& path) {
  std::vector<Index> rows;
  for (const double row : ReadVector(path)) {
    if (row != std::floor(row) || row < 0 || row >= 0x1p53) {
      Fail(Reason::kInvalidData, path, ": ", row, " is not a row; give whole numbers from 0");
    }
    rows.push_back(static_cast<Index>(row));
  }
  return rows;
}

// An attribute as it is uploaded.
struct AttributeValues {
  explicit AttributeValues(const Attribute& attribute) : name(attribute.name) {
    for (const int32_t code : attribute.codes) {
      if (attribute.type == AttributeType::kReal) {
        reals.push_back(attribute.reals[code]);
      } else {
        integers.push_back(attribute.type == AttributeType::kText ? code
                                                                  : attribute.integers[code]);
      }
    }
    for (int32_t code = 0; code < attribute.text_ends.size(); ++code) {
      texts.push_back(attribute.Spell(code));
    }
  }

  std::string name;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
};

v1::RowSubset ReadMask(const std::string& path) {
  const Buffer<double> flags = ReadVector(path);
  v1::RowSubset subset;
  subset.set_mask_rows(flags.size());
  std::string& mask = *subset.mutable_mask();
  mask.resize(CeilDiv(flags.size(), 8));
  for (Index row = 0; row < flags.size(); ++row) {
    if (flags[row] != 0 && flags[row] != 1) {
      Fail(Reason::kInvalidData, path, ": has ", flags[row],
           "; a mask holds true or false, and row numbers go with --rows");
    }
    mask[row / 8] = static_cast<char>(mask[row / 8] | static_cast<int>(flags[row]) << row % 8);
  }
  return subset;
}

}  // namespace

v1::Kernel ToKernel(const KernelFlags& flags) {
  v1::Kernel kernel;
  v1::KernelType type{};
  if (KernelType_Parse("KERNEL_TYPE_" + absl::AsciiStrToUpper(flags.type), &type)) {
    kernel.set_type(type);
  }
  if (flags.bandwidth) kernel.set_bandwidth(*flags.bandwidth);
  kernel.set_center(flags.center);
  if (flags.label_weight) kernel.set_label_weight(*flags.label_weight);
  return kernel;
}

v1::Target ToTarget(const TargetFlags& flags) {
  if (flags.flat_bandwidth && flags.kind != "flat") {
    Fail(Reason::kInvalidRequest, "--flat-bandwidth needs --target flat; add that or leave it out");
  }
  v1::Target target;
  if (flags.kind == "balanced") target.mutable_balanced();
  if (flags.kind == "flat") target.mutable_flat();
  if (flags.flat_bandwidth) target.mutable_flat()->set_bandwidth(*flags.flat_bandwidth);
  if (!flags.weights_file.empty()) {
    const Buffer<double> weights = ReadVector(flags.weights_file);
    target.mutable_custom()->mutable_row_weights()->Assign(weights.begin(), weights.end());
  }
  if (!flags.attribute.empty()) target.mutable_custom()->set_attribute(flags.attribute);
  return target;
}

// Weights within the request outlast a restart of the server, so they stay there while they fit.
void HoldLargeTarget(const client::Client& client, const std::string& dataset, v1::Target& target) {
  constexpr int kMostInRequest = 16'000'000;
  if (target.custom().row_weights_size() <= kMostInRequest) return;
  const std::string id = client.UploadTarget(dataset, target.custom().row_weights());
  target.clear_custom();
  target.mutable_custom()->set_id(id);
}

v1::SamplerSpec ToSpec(const SamplerFlags& flags) {
  v1::SamplerSpec spec;
  spec.set_batch_size(flags.batch_size.value_or(0));
  spec.set_seed(flags.seed);
  *spec.mutable_kernel() = ToKernel(flags.kernel);
  *spec.mutable_target() = ToTarget(flags.target);
  v1::Weighting weights{};
  if (Weighting_Parse("WEIGHTING_" + absl::AsciiStrToUpper(flags.weights), &weights)) {
    spec.set_weights(weights);
  }
  if (!flags.rows.empty()) {
    const std::vector<Index> rows = ToRows(flags.rows);
    spec.mutable_rows()->mutable_indices()->Assign(rows.begin(), rows.end());
  }
  if (!flags.rows_mask_file.empty()) *spec.mutable_rows() = ReadMask(flags.rows_mask_file);
  google::protobuf::Message& method = *v1::SamplerSpec::GetReflection()->MutableMessage(
      &spec, v1::SamplerSpec::descriptor()->FindFieldByName(flags.method));
  spec.mutable_mix_changes()->Assign(flags.mix_changes.begin(), flags.mix_changes.end());
  for (const auto& [name, set] : flags.options) {
    if (const auto* own = method.GetDescriptor()->FindFieldByName(name)) {
      set(method, *own);
    } else if (const auto* field = v1::SamplerSpec::descriptor()->FindFieldByName(name)) {
      set(spec, *field);
    } else {
      Fail(Reason::kInvalidRequest, "the method ", flags.method, " has no ", FlagOf(name),
           "; leave it out");
    }
  }
  return spec;
}

std::vector<Index> ToRows(const std::string& text) {
  if (text.find_first_not_of("0123456789,:- ") != std::string::npos) return ReadRows(text);
  std::vector<Index> rows;
  for (const std::string_view part : absl::StrSplit(text, ',')) {
    const std::vector<std::string_view> ends = absl::StrSplit(part, ':');
    Index first = 0;
    Index last = 0;
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last) || first < 0 || (ends.size() == 2 && last <= first)) {
      Fail(Reason::kInvalidRequest, "'", part, "' names no rows; write ROW or FIRST:END, from 0");
    }
    const Index count = std::max<Index>(last - first, 1);
    if (count > kMostListedRows - std::ssize(rows)) {
      Fail(Reason::kLimitExceeded, "the list has more than ", kMostListedRows, " rows; give fewer");
    }
    for (Index i = 0; i < count; ++i) rows.push_back(first + i);
  }
  return rows;
}

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_fields_with_no_presence = true;
  options.unquote_int64_if_possible = true;
  std::string json;
  const absl::Status status = google::protobuf::json::MessageToJsonString(message, &json, options);
  if (!status.ok()) Fail(Reason::kInternal, status.message());
  return json;
}

void ShowPreparation(const v1::Progress& progress) {
  ThrowIfInterrupted();
  ShowProgress(progress.stage(), progress.fraction());
}

void NotePlan(const v1::Plan& plan) { Note("plan: " + ToJson(plan)); }

v1::DatasetInfo Upload(const client::Client& client, const std::string& name, const Dataset& data,
                       bool append) {
  const std::vector<int64_t> labels(data.labels.classes.begin(), data.labels.classes.end());
  client::DatasetView view{data.source_columns(), data.features.values, labels, data.labels.names};
  if (const SparseMatrix& sparse = data.sparse; !sparse.empty()) {
    view.features = sparse.values.Slice(0, sparse.entries());
    view.row_starts = sparse.starts;
    view.entry_columns = sparse.entry_columns.Slice(0, sparse.entries());
  }
  const std::vector<AttributeValues> values(data.attributes.begin(), data.attributes.end());
  std::vector<client::AttributeView> attributes;
  attributes.reserve(values.size());
  for (const AttributeValues& each : values) {
    attributes.push_back({each.name, each.integers, each.reals, each.texts});
  }
  view.attributes = attributes;
  // The reader has refused them, unless they were asked for.
  view.keep_missing = true;
  view.append = append;
  return client.UploadDataset(name, view, [](double fraction) {
    ThrowIfInterrupted();
    ShowProgress("uploading", fraction);
  });
}

}  // namespace varibatch::cli
