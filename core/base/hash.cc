#include "core/base/hash.h"

#include <xxhash.h>

#include "absl/strings/str_format.h"

namespace varibatch {

std::string HashText(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

// Adding zero turns -0 into 0.
std::string ExactText(double value) { return absl::StrFormat("%a", value + 0.0); }

}  // namespace varibatch
