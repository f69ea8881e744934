#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/base/types.h"
#include "core/kernel/kernel_spec.h"

// What a caller asks for. proto/varibatch/v1/sampler.proto defines each field and its default.
namespace varibatch {

struct Signals;

enum class Method : uint8_t {
  kUniform,
  kPoissonDisk,
  kKdpp,
  kKdppCoreset,
  kDppMap,
  kHerding,
  kSbq,
  kStratified,
  kHerdedEpochs,
};

// The name that users know, such as "poisson_disk".
std::string_view MethodName(Method method);

enum class TargetKind : uint8_t { kData, kBalanced, kFlat, kCustom };

struct TargetSpec {
  TargetKind kind = TargetKind::kData;
  std::optional<double> flat_bandwidth;
  // For kCustom. Left out of a resolved specification.
  std::vector<double> row_weights;
};

enum class Weighting : uint8_t { kNone, kUnbiased, kQuadrature };

struct SamplerSpec {
  Method method = Method::kHerdedEpochs;
  Index batch_size = 0;
  uint64_t seed = 0;
  KernelSpec kernel;
  TargetSpec target;
  Weighting weights = Weighting::kNone;
  std::optional<Index> marginal_draws;
  // Each of these belongs to some methods only.
  std::optional<double> radius;
  std::optional<Index> pool;
  std::optional<Index> cells;
  // For herded_epochs, with as many rows as the dataset.
  std::shared_ptr<const Signals> signals;
};

// The errors of what could not be exact.
struct Approximation {
  std::optional<double> kernel_trace_error;
  std::optional<double> marginal_error;
  std::optional<double> worst_marginal_error;
  std::optional<Index> reference_rows;
};

}  // namespace varibatch
