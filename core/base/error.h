#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace varibatch {

// Why a request cannot be met. Programs branch on the names, so they never change.
enum class Reason : uint8_t {
  kInvalidRequest,
  kInvalidData,
  kLabelsRequired,
  kFeaturesRequired,
  kNoUnbiasedWeights,
  kDatasetNotFound,
  kSignalsNotFound,
  kTargetNotFound,
  kRunNotFound,
  kRunReplaced,
  kRewardsMissing,
  kPlanChanged,
  kLimitExceeded,
  kMemoryExhausted,
  kDatasetDamaged,
  kStorageFailed,
  kUnauthenticated,
  kPermissionDenied,
  kCancelled,
  kShuttingDown,
  kAccessChanged,
  kInternal,
};

// The name on the wire, such as "DATASET_NOT_FOUND".
std::string_view ReasonName(Reason reason);

// A failure that the user can act on. Its message names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  Error(Reason reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}
  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

template <typename... Parts>
[[noreturn]] void Fail(Reason reason, const Parts&... parts) {
  throw Error(reason, absl::StrCat(parts...));
}

// Refuses an option outside [lowest, highest]. NaN is outside every range.
template <typename T>
void RequireRange(std::string_view field, T value, std::type_identity_t<T> lowest,
                  std::type_identity_t<T> highest) {
  if (value >= lowest && value <= highest) return;
  Fail(Reason::kInvalidRequest, field, " is ", value, "; it must be between ", lowest, " and ",
       highest);
}

}  // namespace varibatch
