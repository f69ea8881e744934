#include <google/protobuf/unknown_field_set.h>

#include <algorithm>

#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

template <typename T>
std::optional<T> If(bool present, T value) {
  return present ? std::optional(value) : std::nullopt;
}

[[noreturn]] void RefuseValue(std::string_view field, int value) {
  Fail(Reason::kInvalidRequest, field, " is ", value,
       ", which this server does not know; use a named value, or upgrade the server");
}

std::optional<KernelType> KernelTypeOf(v1::KernelType type) {
  switch (type) {
    case v1::KERNEL_TYPE_UNSPECIFIED:
      return std::nullopt;
    case v1::KERNEL_TYPE_COSINE:
      return KernelType::kCosine;
    case v1::KERNEL_TYPE_LINEAR:
      return KernelType::kLinear;
    case v1::KERNEL_TYPE_RBF:
      return KernelType::kRbf;
    default:
      RefuseValue("kernel.type", type);
  }
}

Weighting WeightingOf(v1::Weighting weights) {
  switch (weights) {
    case v1::WEIGHTING_UNSPECIFIED:
    case v1::WEIGHTING_NONE:
      return Weighting::kNone;
    case v1::WEIGHTING_UNBIASED:
      return Weighting::kUnbiased;
    case v1::WEIGHTING_QUADRATURE:
      return Weighting::kQuadrature;
    default:
      RefuseValue("weights", weights);
  }
}

void ReadMethod(const v1::SamplerSpec& proto, SamplerSpec& spec) {
  const auto pooled = [&spec](Method method, const auto& options) {
    spec.method = method;
    spec.pool = If(options.has_pool(), options.pool());
  };
  switch (proto.method_case()) {
    case v1::SamplerSpec::kUniform:
      spec.method = Method::kUniform;
      break;
    case v1::SamplerSpec::kPoissonDisk:
      spec.method = Method::kPoissonDisk;
      spec.radius = If(proto.poisson_disk().has_radius(), proto.poisson_disk().radius());
      break;
    case v1::SamplerSpec::kKdpp:
      spec.method = Method::kKdpp;
      break;
    case v1::SamplerSpec::kKdppCoreset:
      spec.method = Method::kKdppCoreset;
      spec.cells = If(proto.kdpp_coreset().has_cells(), proto.kdpp_coreset().cells());
      break;
    case v1::SamplerSpec::kDppMap:
      pooled(Method::kDppMap, proto.dpp_map());
      break;
    case v1::SamplerSpec::kHerding:
      pooled(Method::kHerding, proto.herding());
      break;
    case v1::SamplerSpec::kSbq:
      pooled(Method::kSbq, proto.sbq());
      break;
    case v1::SamplerSpec::kStratified:
      spec.method = Method::kStratified;
      break;
    case v1::SamplerSpec::kHerdedEpochs:
    case v1::SamplerSpec::METHOD_NOT_SET:
      pooled(Method::kHerdedEpochs, proto.herded_epochs());
      break;
  }
}

}  // namespace

// The protocol's messages do not contain themselves, so the recursion is shallow.
void RefuseUnknownFields(const google::protobuf::Message& request) {  // NOLINT(misc-no-recursion)
  const google::protobuf::Reflection& reflection = *request.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(request); !unknown.empty()) {
    Fail(Reason::kInvalidRequest, request.GetDescriptor()->name(), " has field number ",
         unknown.field(0).number(),
         ", which this server does not know; leave that option out, or upgrade the server");
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(request, &fields);
  for (const auto* field : fields) {
    if (field->message_type() != nullptr && !field->is_repeated()) {
      RefuseUnknownFields(reflection.GetMessage(request, field));
    }
  }
}

KernelSpec FromProto(const v1::Kernel& kernel) {
  return {.type = KernelTypeOf(kernel.type()),
          .bandwidth = If(kernel.has_bandwidth(), kernel.bandwidth()),
          .center = kernel.center(),
          .label_weight = If(kernel.has_label_weight(), kernel.label_weight())};
}

TargetSpec FromProto(const v1::Target& target) {
  TargetSpec spec;
  if (target.has_balanced()) spec.kind = TargetKind::kBalanced;
  if (target.has_flat()) spec.kind = TargetKind::kFlat;
  if (target.has_custom()) spec.kind = TargetKind::kCustom;
  spec.flat_bandwidth = If(target.flat().has_bandwidth(), target.flat().bandwidth());
  spec.row_weights.assign(target.custom().row_weights().begin(),
                          target.custom().row_weights().end());
  return spec;
}

SamplerSpec FromProto(const v1::SamplerSpec& spec) {
  SamplerSpec result;
  ReadMethod(spec, result);
  result.batch_size = spec.batch_size();
  result.seed = spec.seed();
  result.kernel = FromProto(spec.kernel());
  result.target = FromProto(spec.target());
  result.weights = WeightingOf(spec.weights());
  result.marginal_draws = If(spec.has_marginal_draws(), spec.marginal_draws());
  return result;
}

StreamRequest FromProto(const v1::StreamBatchesRequest& request) {
  return {.dataset = request.dataset(),
          .spec = FromProto(request.spec()),
          .signals = request.spec().signals(),
          .start_step = request.start_step(),
          .count = If(request.has_count(), request.count()),
          .shard = {request.rank(), request.has_world_size() ? request.world_size() : 1},
          .required_plan_id = request.allow_plan_change() ? "" : request.plan_id(),
          .report_mmd = request.report_mmd(),
          .report_progress = request.report_progress()};
}

Upload BeginUpload(const v1::UploadHeader& header, Index most_bytes) {
  return {header.rows(), header.columns(), header.has_labels(), most_bytes,
          header.has_sparse_entries() ? std::optional(header.sparse_entries()) : std::nullopt};
}

void AddChunk(const v1::UploadDatasetRequest& request, Upload& upload) {
  RefuseUnknownFields(request);
  if (!request.has_chunk()) {
    Fail(Reason::kInvalidRequest, "after its header, an upload must send only chunks");
  }
  upload.AddFeatures(request.chunk().features());
  upload.AddEntryColumns(request.chunk().entry_columns());
  upload.AddRowEntries(request.chunk().row_entries());
  upload.AddLabels(request.chunk().labels());
  for (const std::string& name : request.chunk().label_names()) upload.AddLabelName(name);
}

std::vector<float> ToFloats(std::string_view field, const std::string& bytes) {
  if (bytes.size() % sizeof(float) != 0) {
    Fail(Reason::kInvalidRequest, field, " has ", bytes.size(),
         " bytes; send whole float32 values");
  }
  std::vector<float> values(bytes.size() / sizeof(float));
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
  return values;
}

NamedSource FromProto(const v1::LoadDatasetRequest& request) {
  NamedSource named;
  named.name = request.name();
  named.source.features = request.features();
  named.source.labels = request.labels();
  ReadOptions& options = named.source.options;
  options.label_column = request.label_column();
  options.columns.assign(request.columns().begin(), request.columns().end());
  options.drop_columns.assign(request.drop_columns().begin(), request.drop_columns().end());
  options.standardize = request.standardize();
  if (request.has_header()) options.header = request.header();
  if (request.has_skip_lines()) options.skip_lines = request.skip_lines();
  options.delimiter = request.delimiter();
  options.decimal = request.decimal();
  return named;
}

}  // namespace varibatch::server
