#include "server/rpc/spec_message.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/base/error.h"
#include "core/methods/table.h"
#include "server/rpc/option_fields.h"

namespace varibatch::server {
namespace {

// The fields that have members of their own in core's SamplerSpec. All others are options.
constexpr std::array kMemberFields = {
    v1::SamplerSpec::kBatchSizeFieldNumber, v1::SamplerSpec::kSeedFieldNumber,
    v1::SamplerSpec::kKernelFieldNumber,    v1::SamplerSpec::kTargetFieldNumber,
    v1::SamplerSpec::kWeightsFieldNumber,   v1::SamplerSpec::kSignalsFieldNumber,
    v1::SamplerSpec::kRowsFieldNumber,      v1::SamplerSpec::kMixChangesFieldNumber,
    v1::SamplerSpec::kHistoryFieldNumber};

std::vector<const google::protobuf::FieldDescriptor*> SetFields(
    const google::protobuf::Message& message) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

void ReadMethodAndOptions(const v1::SamplerSpec& proto, SamplerSpec& spec) {
  spec.method = &Methods().front();
  for (const auto* field : SetFields(proto)) {
    if (field->number() == proto.method_case()) {
      spec.method = &FindMethod(field->name());
      const auto& method = v1::SamplerSpec::GetReflection()->GetMessage(proto, field);
      for (const auto* own : SetFields(method)) {
        spec.options.by_name.emplace(own->name(), ReadOption(method, *own));
      }
    } else if (std::ranges::count(kMemberFields, field->number()) == 0) {
      spec.options.by_name.emplace(field->name(), ReadOption(proto, *field));
    }
  }
}

void WriteMethodAndOptions(const SamplerSpec& spec, v1::SamplerSpec& proto) {
  const google::protobuf::Descriptor& common = *v1::SamplerSpec::descriptor();
  google::protobuf::Message& method = *v1::SamplerSpec::GetReflection()->MutableMessage(
      &proto, common.FindFieldByName(spec.method->name));
  for (const auto& [name, value] : spec.options.by_name) {
    if (const auto* own = method.GetDescriptor()->FindFieldByName(name)) {
      WriteOption(value, *own, method);
    } else if (const auto* field = common.FindFieldByName(name)) {
      WriteOption(value, *field, proto);
    } else {
      Fail(Reason::kInternal, "the option ", name, " has no field in sampler.proto");
    }
  }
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

v1::KernelType EnumOf(KernelType type) {
  if (type == KernelType::kCosine) return v1::KERNEL_TYPE_COSINE;
  return type == KernelType::kLinear ? v1::KERNEL_TYPE_LINEAR : v1::KERNEL_TYPE_RBF;
}

v1::Weighting EnumOf(Weighting weights) {
  if (weights == Weighting::kNone) return v1::WEIGHTING_NONE;
  return weights == Weighting::kUnbiased ? v1::WEIGHTING_UNBIASED : v1::WEIGHTING_QUADRATURE;
}

v1::Target MessageOf(const TargetSpec& target) {
  v1::Target proto;
  if (target.kind == TargetKind::kData) proto.mutable_data();
  if (target.kind == TargetKind::kBalanced) proto.mutable_balanced();
  if (target.kind == TargetKind::kCustom) {
    proto.mutable_custom()->set_id(target.weights_id);
    proto.mutable_custom()->set_attribute(target.attribute);
  }
  if (target.kind == TargetKind::kFlat) {
    v1::FlatTarget& flat = *proto.mutable_flat();
    if (target.flat_bandwidth) flat.set_bandwidth(*target.flat_bandwidth);
  }
  return proto;
}

}  // namespace

KernelSpec FromProto(const v1::Kernel& kernel) {
  return {.type = KernelTypeOf(kernel.type()),
          .bandwidth = If(kernel.has_bandwidth(), kernel.bandwidth()),
          .center = kernel.center(),
          .label_weight = If(kernel.has_label_weight(), kernel.label_weight())};
}

SignalForm FromProto(Index columns, v1::SignalKind kind) {
  if (!v1::SignalKind_IsValid(kind)) RefuseValue("kind", kind);
  return {columns,
          kind == v1::SIGNAL_KIND_EMBEDDING ? SignalKind::kEmbedding : SignalKind::kGradient};
}

TargetSpec FromProto(const v1::Target& target) {
  TargetSpec spec;
  if (target.has_balanced()) spec.kind = TargetKind::kBalanced;
  if (target.has_flat()) spec.kind = TargetKind::kFlat;
  if (target.has_custom()) spec.kind = TargetKind::kCustom;
  spec.flat_bandwidth = If(target.flat().has_bandwidth(), target.flat().bandwidth());
  spec.row_weights.assign(target.custom().row_weights().begin(),
                          target.custom().row_weights().end());
  spec.weights_id = target.custom().id();
  spec.attribute = target.custom().attribute();
  return spec;
}

RowSubsetSpec FromProto(const v1::RowSubset& rows) {
  return {{rows.indices().begin(), rows.indices().end()}, rows.mask(), rows.mask_rows()};
}

namespace {

SamplerSpec WithoutHistory(const v1::SamplerSpec& spec) {
  SamplerSpec result;
  ReadMethodAndOptions(spec, result);
  result.batch_size = spec.batch_size();
  result.seed = spec.seed();
  result.kernel = FromProto(spec.kernel());
  result.target = FromProto(spec.target());
  result.weights = WeightingOf(spec.weights());
  if (spec.has_rows()) result.rows = FromProto(spec.rows());
  for (const v1::MixChange& change : spec.mix_changes()) {
    result.mix_changes.push_back({change.step(), {change.mix().begin(), change.mix().end()}});
  }
  return result;
}

// The same whatever the order of its maps.
std::string DigestOf(const google::protobuf::Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream text(&bytes);
    google::protobuf::io::CodedOutputStream stream(&text);
    stream.SetSerializationDeterministic(true);
    std::ignore = message.SerializeToCodedStream(&stream);
  }
  return HashText(bytes);
}

}  // namespace

SamplerSpec FromProto(const v1::SamplerSpec& spec) {
  SamplerSpec result = WithoutHistory(spec);
  for (const v1::Segment& segment : spec.history()) {
    if (!segment.spec().history().empty()) {
      Fail(Reason::kInvalidRequest, "a segment has a history of its own; list all in one");
    }
    result.history.push_back({std::make_shared<SamplerSpec>(WithoutHistory(segment.spec())),
                              segment.plan_id(), segment.rows(), segment.steps_per_epoch(),
                              segment.end_step(), segment.had_signals(), DigestOf(segment)});
  }
  return result;
}

v1::Kernel ToProto(const KernelSpec& kernel) {
  v1::Kernel proto;
  if (kernel.type) proto.set_type(EnumOf(*kernel.type));
  if (kernel.bandwidth) proto.set_bandwidth(*kernel.bandwidth);
  proto.set_center(kernel.center);
  if (kernel.label_weight) proto.set_label_weight(*kernel.label_weight);
  return proto;
}

v1::SamplerSpec ToProto(const SamplerSpec& spec) {
  v1::SamplerSpec proto;
  WriteMethodAndOptions(spec, proto);
  proto.set_batch_size(spec.batch_size);
  proto.set_seed(spec.seed);
  *proto.mutable_kernel() = ToProto(spec.kernel);
  *proto.mutable_target() = MessageOf(spec.target);
  proto.set_weights(EnumOf(spec.weights));
  for (const MixChange& change : spec.mix_changes) {
    v1::MixChange& added = *proto.add_mix_changes();
    added.set_step(change.step);
    added.mutable_mix()->insert(change.mix.begin(), change.mix.end());
  }
  if (spec.signals) proto.set_signals(spec.signals->id);
  return proto;
}

}  // namespace varibatch::server
