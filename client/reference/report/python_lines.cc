#include "client/reference/report/python_lines.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace varibatch::report {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// JSON spells text, numbers, lists and maps as Python does.
std::string Literal(const nlohmann::json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

nlohmann::json ValueOf(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& read = *message.GetReflection();
  if (field->is_repeated()) {
    nlohmann::json items;
    for (int i = 0; i < read.FieldSize(message, field); ++i) {
      if (!field->is_map()) {
        items.push_back(read.GetRepeatedString(message, field, i));
        continue;
      }
      const Message& entry = read.GetRepeatedMessage(message, field, i);
      items[entry.GetReflection()->GetString(entry, field->message_type()->map_key())] =
          entry.GetReflection()->GetDouble(entry, field->message_type()->map_value());
    }
    return items;
  }
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return read.GetBool(message, field);
    case FieldDescriptor::CPPTYPE_INT32:
      return read.GetInt32(message, field);
    case FieldDescriptor::CPPTYPE_INT64:
      return read.GetInt64(message, field);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return read.GetDouble(message, field);
    case FieldDescriptor::CPPTYPE_ENUM: {
      const std::string_view name = read.GetEnum(message, field)->name();
      return absl::AsciiStrToLower(name.substr(name.rfind('_') + 1));
    }
    default:
      return read.GetString(message, field);
  }
}

// ", NAME=VALUE" for each field that is set and is no message.
std::string PlainKeywords(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  std::string keywords;
  for (const FieldDescriptor* field : fields) {
    if (field->name() == "batch_size" || (field->message_type() && !field->is_map())) continue;
    const bool is_kernel = field->enum_type() == v1::KernelType_descriptor();
    absl::StrAppend(&keywords, ", ", is_kernel ? "kernel" : field->name(), "=",
                    Literal(ValueOf(message, field)));
  }
  return keywords;
}

std::string TargetKeywords(const v1::Target& target) {
  if (target.has_balanced()) return R"(, target="balanced")";
  if (target.flat().has_bandwidth()) {
    return R"(, target="flat", flat_bandwidth=)" + Literal(target.flat().bandwidth());
  }
  if (target.has_flat()) return R"(, target="flat")";
  if (!target.has_custom()) return "";
  const std::string& attribute = target.custom().attribute();
  return attribute.empty() ? ", target=row_weights" : ", target_by=" + Literal(attribute);
}

// It takes the shares out of the specification, if they change.
std::string TakeSchedule(v1::SamplerSpec& spec) {
  if (spec.mix_changes().empty()) return "";
  const auto phase = [](int64_t step, const auto& mix) {
    return nlohmann::json::array({step, std::map<std::string, double>(mix.begin(), mix.end())});
  };
  nlohmann::json phases = nlohmann::json::array({phase(0, spec.mix())});
  for (const v1::MixChange& change : spec.mix_changes())
    phases.push_back(phase(change.step(), change.mix()));
  spec.clear_mix();
  return ", mix=" + Literal(phases);
}

std::string Keywords(v1::SamplerSpec spec) {
  const std::string schedule = TakeSchedule(spec);
  const FieldDescriptor* method =
      v1::SamplerSpec::descriptor()->FindFieldByNumber(spec.method_case());
  return absl::StrCat(", method=", Literal(method->name()),
                      PlainKeywords(v1::SamplerSpec::GetReflection()->GetMessage(spec, method)),
                      PlainKeywords(spec.kernel()), TargetKeywords(spec.target()),
                      PlainKeywords(spec), schedule);
}

}  // namespace

std::vector<std::string> PythonLines(const compare::Comparison& comparison,
                                     const compare::MethodResult& method,
                                     const std::string& dataset) {
  if (&method == comparison.methods.data() || method.plan_id.empty()) return {};
  const v1::SamplerSpec& spec = method.spec;
  const std::string keywords = Keywords(spec);
  if (comparison.model == "lda" || comparison.model == "kmeans") {
    return {"# In your loop:", absl::StrCat("batches = client.batches(", Literal(dataset), ", ",
                                            spec.batch_size(), keywords, ")")};
  }
  std::vector<std::string> lines;
  const bool focus = spec.herded_epochs().focus();
  const bool weighted = spec.weights() > v1::WEIGHTING_NONE;
  // attach takes no weights, and of gradients only those for focus.
  if (!weighted && (!method.feedback || focus || spec.has_neighbors())) {
    const bool needs_features =
        comparison.model != compare::kLengths && (!spec.has_uniform() || spec.target().has_flat());
    lines = {"# With a Trainer:",
             absl::StrCat("attach(trainer", needs_features ? ", features" : "", keywords, ")")};
  }
  std::string loop = "# In your own loop";
  if (method.feedback) {
    loop += spec.has_neighbors() ? ", with sampler.report(embeddings)"
                                 : ", with sampler.watch(outputs)";
  }
  if (weighted || focus || spec.has_max_tokens() || spec.pack()) loop += ", over Weighted(dataset)";
  lines.push_back(loop + ":");
  lines.push_back(absl::StrCat("sampler = BatchSampler(client, ", Literal(dataset),
                               ", global_batch_size=", spec.batch_size(), keywords, ")"));
  return lines;
}

}  // namespace varibatch::report
