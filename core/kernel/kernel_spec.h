#pragma once

#include <cstdint>
#include <optional>

namespace varibatch {

enum class KernelType : uint8_t { kCosine, kLinear, kRbf };

// A similarity between rows, as the Kernel message of the protocol defines it.
struct KernelSpec {
  std::optional<KernelType> type;
  std::optional<double> bandwidth;
  bool center = false;
  std::optional<double> label_weight;
};

}  // namespace varibatch
