#include "server/rpc/option_fields.h"

#include <google/protobuf/reflection.h>

#include "absl/functional/overload.h"
#include "core/base/error.h"

namespace varibatch::server {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

OptionValue ReadOption(const Message& message, const FieldDescriptor& field) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field.is_map()) {
    Shares shares;
    for (const Message& entry : reflection.GetRepeatedFieldRef<Message>(message, &field)) {
      shares[entry.GetReflection()->GetString(entry, field.message_type()->map_key())] =
          entry.GetReflection()->GetDouble(entry, field.message_type()->map_value());
    }
    return shares;
  }
  if (field.is_repeated()) {
    const auto names = reflection.GetRepeatedFieldRef<std::string>(message, &field);
    return Names(names.begin(), names.end());
  }
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.GetBool(message, &field);
    case FieldDescriptor::CPPTYPE_INT64:
      return reflection.GetInt64(message, &field);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return reflection.GetDouble(message, &field);
    case FieldDescriptor::CPPTYPE_STRING:
      return reflection.GetString(message, &field);
    default:
      Fail(Reason::kInternal, field.name(), " has a type that no option may have");
  }
}

void WriteOption(const OptionValue& value, const FieldDescriptor& field, Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  const auto write = absl::Overload{
      [&](bool flag) { reflection.SetBool(&message, &field, flag); },
      [&](Index number) { reflection.SetInt64(&message, &field, number); },
      [&](double number) { reflection.SetDouble(&message, &field, number); },
      [&](const std::string& text) { reflection.SetString(&message, &field, text); },
      [&](const Names& names) {
        for (const std::string& name : names) reflection.AddString(&message, &field, name);
      },
      [&](const Shares& shares) {
        for (const auto& [name, share] : shares) {
          Message* entry = reflection.AddMessage(&message, &field);
          entry->GetReflection()->SetString(entry, field.message_type()->map_key(), name);
          entry->GetReflection()->SetDouble(entry, field.message_type()->map_value(), share);
        }
      }};
  std::visit(write, value);
}

}  // namespace varibatch::server
