#pragma once

#include <string>
#include <vector>

#include "client/cli/flags.h"
#include "varibatch/client.h"

// Between flags, the protocol's messages and text.
namespace varibatch::cli {

v1::Kernel ToKernel(const KernelFlags& flags);
v1::Target ToTarget(const TargetFlags& flags);
// Refuses a flag that the method has no use for.
v1::SamplerSpec ToSpec(const SamplerFlags& flags);

// Has the server hold a target's weights if they are too many for one request.
void HoldLargeTarget(const client::Client& client, const std::string& dataset, v1::Target& target);

// Row numbers from text such as "3,10:20", whose ranges leave out their end, or from a .npy file.
std::vector<Index> ToRows(const std::string& text);

// One line, with the field names of the .proto files.
std::string ToJson(const google::protobuf::Message& message);

void ShowPreparation(const v1::Progress& progress);
void NotePlan(const v1::Plan& plan);

v1::DatasetInfo Upload(const client::Client& client, const std::string& name, const Dataset& data,
                       bool append = false);

}  // namespace varibatch::cli
