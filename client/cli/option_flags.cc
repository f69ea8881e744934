#include "client/cli/option_flags.h"

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <map>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/sampler_proto.h"

namespace varibatch::cli {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// Generated descriptors have no comments, so this one is parsed from the source.
const Descriptor& CommentedSpec() {
  static absl::NoDestructor<google::protobuf::DescriptorPool> pool;
  static const Descriptor* const kSpec = [] {
    google::protobuf::io::ArrayInputStream text(kSamplerProto.data(),
                                                static_cast<int>(kSamplerProto.size()));
    google::protobuf::io::Tokenizer tokens(&text, nullptr);
    google::protobuf::FileDescriptorProto file;
    file.set_name("sampler.proto");
    google::protobuf::compiler::Parser().Parse(&tokens, &file);
    return pool->BuildFile(file)->FindMessageTypeByName("SamplerSpec");
  }();
  return *kSpec;
}

std::string CommentOn(const FieldDescriptor& field) {
  google::protobuf::SourceLocation location;
  if (!field.GetSourceLocation(&location)) return "";
  absl::RemoveExtraAsciiWhitespace(&location.leading_comments);
  return location.leading_comments;
}

// The fields of one name, which several methods may have.
struct NamedOption {
  const FieldDescriptor* field;
  // By comment: the methods that have it. Empty for a field of the specification.
  std::map<std::string, std::vector<std::string_view>> owners{};
};

std::vector<NamedOption> ListOptions() {
  std::vector<NamedOption> options;
  const auto add = [&](const FieldDescriptor& field) -> std::vector<std::string_view>& {
    auto found = std::ranges::find(options, field.name(),
                                   [](const NamedOption& option) { return option.field->name(); });
    if (found == options.end()) found = options.insert(found, {&field});
    return found->owners[CommentOn(field)];
  };
  for (int i = 0; i < CommentedSpec().field_count(); ++i) {
    const FieldDescriptor& field = *CommentedSpec().field(i);
    if (field.real_containing_oneof() != nullptr) {
      for (int j = 0; j < field.message_type()->field_count(); ++j) {
        add(*field.message_type()->field(j)).push_back(field.name());
      }
    } else if (field.is_map() || (!field.message_type() && !field.enum_type())) {
      add(field);
    }
  }
  return options;
}

std::string HelpOf(const NamedOption& option) {
  return absl::StrJoin(option.owners, "\n", [](std::string* help, const auto& entry) {
    const auto& [comment, methods] = entry;
    absl::StrAppend(help, absl::StrJoin(methods, ", "), methods.empty() ? "" : ": ", comment);
  });
}

// Each is NAME=NUMBER.
std::map<std::string, double> ReadShares(const std::string& flag,
                                         const std::vector<std::string>& items) {
  std::map<std::string, double> shares;
  for (const std::string& item : items) {
    const size_t mark = item.rfind('=');
    double share = 0;
    if (mark == std::string::npos || !absl::SimpleAtod(item.substr(mark + 1), &share) ||
        !shares.emplace(item.substr(0, mark), share).second) {
      throw CLI::ValidationError(flag, "'" + item + "': write NAME=NUMBER, each name once");
    }
  }
  return shares;
}

FieldSetter SharesSetter(const std::string& flag, const std::vector<std::string>& items) {
  return [shares = ReadShares(flag, items)](Message& message, const FieldDescriptor& field) {
    for (const auto& [name, share] : shares) {
      Message* entry = message.GetReflection()->AddMessage(&message, &field);
      entry->GetReflection()->SetString(entry, field.message_type()->map_key(), name);
      entry->GetReflection()->SetDouble(entry, field.message_type()->map_value(), share);
    }
  };
}

FieldSetter NamesSetter(const std::vector<std::string>& names) {
  return [names](Message& message, const FieldDescriptor& field) {
    for (const std::string& name : names)
      message.GetReflection()->AddString(&message, &field, name);
  };
}

template <typename T>
using Setter = void (Reflection::*)(Message*, const FieldDescriptor*, T) const;

CLI::Option* AddFlagFor(CLI::App& command, const FieldDescriptor& field, const std::string& flag,
                        OptionFlags& given) {
  const std::string name(field.name());
  const auto store = [&]<typename T>(Setter<T> set) {
    return [&given, name, set](const T& value) {
      given[name] = [=](Message& message, const FieldDescriptor& target) {
        (message.GetReflection()->*set)(&message, &target, value);
      };
    };
  };
  const auto add = [&]<typename T>(Setter<T> set) {
    return command.add_option_function<T>(flag, store(set));
  };
  if (field.is_repeated()) {
    const auto store_list = [&given, name, flag, is_map = field.is_map()](const auto& items) {
      given[name] = is_map ? SharesSetter(flag, items) : NamesSetter(items);
    };
    return command.add_option_function<std::vector<std::string>>(flag, store_list)
        ->delimiter(',')
        ->allow_extra_args(false);
  }
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return command.add_flag_callback(flag, [set = store(&Reflection::SetBool)] { set(true); });
    case FieldDescriptor::CPPTYPE_INT32:
      return add(&Reflection::SetInt32);
    case FieldDescriptor::CPPTYPE_INT64:
      return add(&Reflection::SetInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return add(&Reflection::SetDouble);
    default:
      return add(static_cast<Setter<std::string>>(&Reflection::SetString));
  }
}

}  // namespace

std::vector<std::string> MethodNames() {
  const auto& methods = *CommentedSpec().FindOneofByName("method");
  std::vector<std::string> names(methods.field_count());
  for (int i = 0; i < methods.field_count(); ++i) names[i] = methods.field(i)->name();
  return names;
}

CLI::Option* AddMixChangesFlag(CLI::App& command, std::vector<v1::MixChange>& changes) {
  const std::string flag = "--mix-from";
  const auto store = [&changes, flag](const std::vector<std::pair<int64_t, std::string>>& given) {
    for (const auto& [step, text] : given) {
      const auto shares = ReadShares(flag, absl::StrSplit(text, ','));
      changes.emplace_back().set_step(step);
      changes.back().mutable_mix()->insert(shares.begin(), shares.end());
    }
  };
  return command
      .add_option_function<std::vector<std::pair<int64_t, std::string>>>(
          flag, store, "Other shares from a step on, written as for --mix. May be repeated.")
      ->type_name("STEP SHARES")
      ->allow_extra_args(false);
}

void AddOptionFlags(CLI::App& command, const std::string& group, OptionFlags& given,
                    const std::set<std::string_view>& only) {
  for (const NamedOption& option : ListOptions()) {
    if (!only.empty() && !only.contains(option.field->name())) continue;
    const std::string flag = FlagOf(option.field->name());
    // Commands that take a seed add that flag themselves.
    if (flag == "--seed" || command.get_option_no_throw(flag) != nullptr) continue;
    AddFlagFor(command, *option.field, flag, given)->description(HelpOf(option))->group(group);
  }
}

}  // namespace varibatch::cli
