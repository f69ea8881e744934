#include <utf8_validity.h>

#include <algorithm>

#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

// Keeps a response under 4 MiB even if every label is as long as it may be.
constexpr Index kMostClassesShown = 10'000;
// A status travels percent-encoded in metadata, of which clients accept 8 KiB.
constexpr size_t kLongestMessage = 2000;

v1::Approximation MessageOf(const Approximation& errors) {
  v1::Approximation proto;
  if (errors.kernel_trace_error) proto.set_kernel_trace_error(*errors.kernel_trace_error);
  if (errors.marginal_error) proto.set_marginal_error(*errors.marginal_error);
  if (errors.worst_marginal_error) proto.set_worst_marginal_error(*errors.worst_marginal_error);
  if (errors.reference_rows) proto.set_reference_rows(*errors.reference_rows);
  return proto;
}

// Reuses the message's arrays. With no weights given, they stay 1.
void SetRows(Index step, std::span<const Index> indices, std::span<const float> weights,
             v1::Batch& message) {
  message.set_step(step);
  message.mutable_indices()->resize(static_cast<int>(indices.size()), 0);
  message.mutable_weights()->resize(static_cast<int>(indices.size()), 1);
  std::ranges::copy(indices, message.mutable_indices()->mutable_data());
  std::ranges::copy(weights, message.mutable_weights()->mutable_data());
}

void CountValues(const Attribute& attribute, v1::AttributeInfo& proto) {
  constexpr Index kMostValues = 100;
  constexpr size_t kLongestValue = 100;
  if (attribute.value_count() > kMostValues) return;
  std::vector<Index> rows(attribute.value_count());
  for (const int32_t code : attribute.codes) ++rows[code];
  for (int32_t code = 0; code < attribute.value_count(); ++code) {
    const std::string value = attribute.Spell(code);
    if (value.size() > kLongestValue) {
      proto.clear_values();
      return;
    }
    (*proto.mutable_values())[ToText(value)] += rows[code];
  }
}

void DescribeAttributes(const Dataset& dataset, v1::DatasetInfo& proto) {
  // Beside the classes, this keeps a response under 4 MiB.
  constexpr size_t kMostValueBytes = size_t{3} << 19;
  size_t bytes = 0;
  for (const Attribute& attribute : dataset.attributes) {
    v1::AttributeInfo& info = *proto.add_attributes();
    info.set_name(ToText(attribute.name));
    info.set_value_count(attribute.value_count());
    if (attribute.type == AttributeType::kText) {
      info.set_type(v1::ATTRIBUTE_TYPE_TEXT);
    } else {
      info.set_type(attribute.type == AttributeType::kReal ? v1::ATTRIBUTE_TYPE_REAL
                                                           : v1::ATTRIBUTE_TYPE_INTEGER);
      info.set_minimum(attribute.Number(0));
      info.set_maximum(attribute.Number(static_cast<int32_t>(attribute.value_count() - 1)));
    }
    if (bytes < kMostValueBytes) CountValues(attribute, info);
    bytes += info.ByteSizeLong();
  }
}

grpc::StatusCode CodeOf(Reason reason) {
  switch (reason) {
    case Reason::kInvalidRequest:
    case Reason::kInvalidData:
      return grpc::INVALID_ARGUMENT;
    case Reason::kLabelsRequired:
    case Reason::kFeaturesRequired:
    case Reason::kNoUnbiasedWeights:
    case Reason::kRunReplaced:
    case Reason::kRewardsMissing:
    case Reason::kPlanChanged:
      return grpc::FAILED_PRECONDITION;
    case Reason::kDatasetNotFound:
    case Reason::kSignalsNotFound:
    case Reason::kTargetNotFound:
    case Reason::kRunNotFound:
      return grpc::NOT_FOUND;
    case Reason::kLimitExceeded:
    case Reason::kMemoryExhausted:
    case Reason::kStorageFailed:
      return grpc::RESOURCE_EXHAUSTED;
    case Reason::kDatasetDamaged:
      return grpc::DATA_LOSS;
    case Reason::kUnauthenticated:
      return grpc::UNAUTHENTICATED;
    case Reason::kPermissionDenied:
      return grpc::PERMISSION_DENIED;
    case Reason::kCancelled:
      return grpc::CANCELLED;
    case Reason::kShuttingDown:
    case Reason::kAccessChanged:
      return grpc::UNAVAILABLE;
    case Reason::kInternal:
      break;
  }
  return grpc::INTERNAL;
}

void AddSources(const Scope& scope, const SourceTotals& totals, v1::Plan& plan) {
  const Index phases = std::ssize(scope.changes) + 1;
  const Index count = totals.rows.size() - std::ranges::count(totals.rows, 0);
  if (count > 10'000 || count * phases > 100'000) return;
  for (int32_t code = 0; code < totals.rows.size(); ++code) {
    if (totals.rows[code] == 0) continue;
    v1::SourcePlan& source = *plan.add_sources();
    source.set_name(ToText(scope.sources->Spell(code).substr(0, 200)));
    source.set_rows(totals.rows[code]);
    for (Index phase = 0; phase < phases; ++phase) {
      source.add_shares(scope.shares ? scope.SharesIn(phase)[code] : totals.masses[code]);
    }
  }
}

}  // namespace

v1::Plan ToProto(const PreparedPlan& plan) {
  v1::Plan proto;
  proto.set_plan_id(plan.id());
  *proto.mutable_spec() = ToProto(plan.spec());
  proto.set_rows(plan.dataset().rows());
  proto.set_steps_per_epoch(plan.schedule().steps_per_epoch());
  proto.set_steps_per_round(plan.schedule().steps_per_round());
  proto.mutable_sealing()->set_first_round(plan.schedule().first_round());
  proto.mutable_sealing()->set_late_steps(plan.schedule().late_steps());
  proto.set_drawable_rows(plan.schedule().drawable_rows());
  proto.set_micro_batches(plan.micro_batches().count);
  proto.set_content_id(plan.dataset().content_id);
  *proto.mutable_approximation() = MessageOf(plan.approximation());
  proto.set_first_step(plan.first_step());
  proto.set_epoch_offset(plan.epoch_offset());
  if (plan.source_totals() != nullptr)
    AddSources(plan.target().scope(), *plan.source_totals(), proto);
  proto.mutable_warnings()->Assign(plan.warnings().begin(), plan.warnings().end());
  return proto;
}

v1::SelectRowsResponse ToProto(const Selection& selection) {
  v1::SelectRowsResponse proto;
  proto.mutable_rows()->Assign(selection.rows.begin(), selection.rows.end());
  proto.set_filled(selection.filled);
  *proto.mutable_approximation() = MessageOf(selection.approximation);
  return proto;
}

v1::Progress ToProto(const Progress& progress) {
  v1::Progress proto;
  proto.set_stage(progress.stage);
  proto.set_fraction(progress.fraction);
  return proto;
}

v1::DatasetInfo ToProto(const std::string& name, const Dataset& dataset, bool with_classes) {
  const Labels& labels = dataset.labels;
  v1::DatasetInfo proto;
  proto.set_name(name);
  proto.set_content_id(dataset.content_id);
  proto.set_rows(dataset.rows());
  proto.set_columns(dataset.source_columns());
  if (dataset.projected_from > 0) proto.set_projected_columns(dataset.columns());
  proto.set_class_count(labels.class_count());
  for (Index i = 0; with_classes && i < std::min(labels.class_count(), kMostClassesShown); ++i) {
    v1::ClassInfo& info = *proto.add_classes();
    info.set_label(ToText(labels.names[i]));
    info.set_rows(labels.sizes[i]);
  }
  if (with_classes) DescribeAttributes(dataset, proto);
  return proto;
}

v1::EvaluateMeanEmbeddingResponse ToProto(const EmbeddingValues& embedding) {
  v1::EvaluateMeanEmbeddingResponse proto;
  proto.mutable_values()->Assign(embedding.values.begin(), embedding.values.end());
  *proto.mutable_kernel() = ToProto(embedding.kernel);
  *proto.mutable_approximation() = MessageOf(embedding.approximation);
  return proto;
}

v1::TestResult ToProto(const TestResult& result) {
  v1::TestResult proto;
  proto.set_statistic(result.statistic);
  proto.set_estimator(result.estimator);
  proto.set_p_value(result.p_value);
  proto.set_permutations(result.permutations);
  *proto.mutable_kernel() = ToProto(result.kernel);
  *proto.mutable_approximation() = MessageOf(result.approximation);
  return proto;
}

v1::SamplerSummary ToProto(const Inspection& inspection) {
  const Dataset& dataset = inspection.plan->dataset();
  v1::SamplerSummary proto;
  *proto.mutable_plan() = ToProto(*inspection.plan);
  *proto.mutable_plan()->mutable_approximation() = MessageOf(inspection.approximation);
  for (Index i = 0; i < std::min(dataset.labels.class_count(), kMostClassesShown); ++i) {
    v1::ClassShare& share = *proto.add_class_shares();
    share.set_label(ToText(dataset.labels.names[i]));
    share.set_dataset_share(static_cast<double>(dataset.labels.sizes[i]) /
                            static_cast<double>(dataset.rows()));
    share.set_batch_share(inspection.class_shares[i]);
  }
  for (const PairCorrelationBin& bin : inspection.pair_correlation) {
    v1::PairCorrelationBin& added = *proto.add_pair_correlation();
    added.set_lower_distance(bin.lower_distance);
    added.set_upper_distance(bin.upper_distance);
    added.set_correlation(bin.correlation);
  }
  proto.set_mean_mmd(inspection.mean_mmd);
  proto.set_uniform_mean_mmd(inspection.uniform_mean_mmd);
  proto.set_mean_filled(inspection.mean_filled);
  if (const auto distance = inspection.nearest_distance) proto.set_mean_nearest_distance(*distance);
  if (const auto distance = inspection.uniform_nearest_distance) {
    proto.set_uniform_mean_nearest_distance(*distance);
  }
  return proto;
}

// Serialised messages merge when they are joined, so one small message serves for every step.
std::string EncodeBatches(RankSlicer& slicer, StepRange steps) {
  v1::StreamBatchesResponse response;
  v1::Batch& message = *response.add_batches();
  std::string bytes;
  for (Index step = steps.first; step < steps.last; ++step) {
    const RankBatch batch = slicer.At(step);
    SetRows(step, batch.indices, batch.weights, message);
    message.clear_parts();
    for (Index start = 0; const Index end : batch.part_ends) {
      SetRows(step, batch.part_indices.subspan(start, end - start),
              batch.part_weights.subspan(start, end - start), *message.add_parts());
      start = end;
    }
    message.set_filled(batch.filled);
    if (batch.mmd) message.set_mmd(*batch.mmd);
    if (!response.AppendToString(&bytes)) Fail(Reason::kInternal, "a batch could not be encoded");
    if (step == steps.first) bytes.reserve(bytes.size() * steps.size() * 17 / 16);
  }
  return bytes;
}

std::string ToText(std::string_view bytes) {
  std::string text(bytes);
  for (size_t at = 0; at < text.size(); ++at) {
    at += utf8_range::SpanStructurallyValid(bytes.substr(at));
    if (at < text.size()) text[at] = '?';
  }
  return text;
}

grpc::Status ToStatus(const Error& error) {
  return {CodeOf(error.reason()),
          ToText(std::string_view(error.what()).substr(0, kLongestMessage))};
}

}  // namespace varibatch::server
