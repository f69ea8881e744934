#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/types.h"
#include "core/kernel/kernel_spec.h"
#include "core/plan/option.h"
#include "core/plan/past.h"
#include "core/plan/row_subset.h"

// What a caller asks for. proto/varibatch/v1/sampler.proto defines each field and its default.
namespace varibatch {

struct Method;
struct Signals;

enum class TargetKind : uint8_t { kData, kBalanced, kFlat, kCustom };

struct TargetSpec {
  TargetKind kind = TargetKind::kData;
  std::optional<double> flat_bandwidth;
  // For kCustom, one of these three. The first is left out of a resolved specification.
  std::vector<double> row_weights;
  std::string weights_id{};
  std::string attribute{};
};

// The numbers are in plan ids.
enum class Weighting : uint8_t { kNone = 0, kUnbiased = 1, kQuadrature = 2 };

struct MixChange {
  Index step;
  Shares mix;
};

struct SamplerSpec;

struct Segment {
  std::shared_ptr<const SamplerSpec> spec;
  std::string plan_id;
  Index rows;
  Index steps_per_epoch;
  Index end_step;
  bool had_signals;
  // A hash of all the above.
  std::string digest;
};

struct SamplerSpec {
  // One of Methods().
  const Method* method = nullptr;
  Index batch_size = 0;
  uint64_t seed = 0;
  KernelSpec kernel;
  TargetSpec target;
  Weighting weights = Weighting::kNone;
  // With as many rows as the dataset.
  std::shared_ptr<const Signals> signals;
  // Left out of a resolved specification.
  std::optional<RowSubsetSpec> rows;
  // Every other field of the message, and those of the method's own.
  OptionValues options;
  std::vector<MixChange> mix_changes{};
  // A resolved specification has the past in place of the history.
  std::vector<Segment> history{};
  std::shared_ptr<const Past> past{};
};

// The errors of what could not be exact.
struct Approximation {
  std::optional<double> kernel_trace_error;
  std::optional<double> marginal_error;
  std::optional<double> worst_marginal_error;
  std::optional<Index> reference_rows;
};

}  // namespace varibatch
