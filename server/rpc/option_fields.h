#pragma once

#include <google/protobuf/message.h>

#include "core/plan/option.h"

// Options' values in and out of fields, by reflection. A field is a bool, an int64, a double, a
// string, a repeated string or a map from strings to doubles.
namespace varibatch::server {

OptionValue ReadOption(const google::protobuf::Message& message,
                       const google::protobuf::FieldDescriptor& field);
void WriteOption(const OptionValue& value, const google::protobuf::FieldDescriptor& field,
                 google::protobuf::Message& message);

}  // namespace varibatch::server
