#pragma once

#include <optional>

#include "core/data/signals.h"
#include "core/plan/spec.h"
#include "varibatch/v1/sampler.pb.h"
#include "varibatch/v1/signals.pb.h"

// Maps between the SamplerSpec message and core's. Methods and options go by name, so a new one
// needs no code here.
namespace varibatch::server {

KernelSpec FromProto(const v1::Kernel& kernel);
SignalForm FromProto(Index columns, v1::SignalKind kind);
RowSubsetSpec FromProto(const v1::RowSubset& rows);
TargetSpec FromProto(const v1::Target& target);
// Leaves the signals for the caller to look up.
SamplerSpec FromProto(const v1::SamplerSpec& spec);

v1::Kernel ToProto(const KernelSpec& kernel);
v1::SamplerSpec ToProto(const SamplerSpec& spec);

template <typename T>
std::optional<T> If(bool present, T value) {
  return present ? std::optional(value) : std::nullopt;
}

}  // namespace varibatch::server
