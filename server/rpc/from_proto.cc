#include <google/protobuf/unknown_field_set.h>

#include <algorithm>

#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

AttributeType TypeOf(const v1::AttributeHeader& header) {
  if (header.type() == v1::ATTRIBUTE_TYPE_INTEGER) return AttributeType::kInteger;
  if (header.type() == v1::ATTRIBUTE_TYPE_REAL) return AttributeType::kReal;
  if (header.type() == v1::ATTRIBUTE_TYPE_TEXT) return AttributeType::kText;
  Fail(Reason::kInvalidRequest, "the attribute '", header.name().substr(0, 200), "' has type ",
       static_cast<int>(header.type()), "; give it the type INTEGER, REAL or TEXT");
}

}  // namespace

// Protobuf parses at most 100 levels of messages, which bounds the recursion.
void RefuseUnknownFields(const google::protobuf::Message& request) {  // NOLINT(misc-no-recursion)
  const google::protobuf::Reflection& reflection = *request.GetReflection();
  const auto& unknown = reflection.GetUnknownFields(request);
  for (int i = 0; i < unknown.field_count(); ++i) {
    if (request.GetDescriptor()->IsReservedNumber(unknown.field(i).number())) continue;
    Fail(Reason::kInvalidRequest, request.GetDescriptor()->name(), " has field number ",
         unknown.field(i).number(),
         ", which this server does not know; leave that option out, or upgrade the server");
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(request, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (!field->is_repeated()) {
      RefuseUnknownFields(reflection.GetMessage(request, field));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(request, field); ++i) {
      RefuseUnknownFields(reflection.GetRepeatedMessage(request, field, i));
    }
  }
}

StreamRequest FromProto(const v1::StreamBatchesRequest& request) {
  return {.dataset = request.dataset(),
          .spec = FromProto(request.spec()),
          .signals = request.spec().signals(),
          .start_step = request.start_step(),
          .count = If(request.has_count(), request.count()),
          .shard = {request.rank(), request.has_world_size() ? request.world_size() : 1},
          .plan_id = request.plan_id(),
          .allow_plan_change = request.allow_plan_change(),
          .report_mmd = request.report_mmd(),
          .report_progress = request.report_progress()};
}

Upload BeginUpload(const v1::UploadHeader& header, Index most_bytes) {
  std::vector<AttributeHeader> attributes;
  for (const v1::AttributeHeader& attribute : header.attributes()) {
    attributes.push_back({attribute.name(), TypeOf(attribute)});
  }
  return {header.rows(),
          header.columns(),
          header.has_labels(),
          most_bytes,
          header.has_sparse_entries() ? std::optional(header.sparse_entries()) : std::nullopt,
          attributes};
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
  for (const v1::AttributeChunk& chunk : request.chunk().attributes()) {
    upload.AddAttribute(chunk.name(), chunk.integers(), chunk.reals());
    for (const std::string& text : chunk.texts()) upload.AddAttributeText(chunk.name(), text);
  }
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
  options.attributes.assign(request.attributes().begin(), request.attributes().end());
  options.no_features = request.no_features();
  options.keep_missing = request.keep_missing();
  return named;
}

}  // namespace varibatch::server
