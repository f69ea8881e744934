#include "core/base/error.h"

namespace varibatch {

std::string_view ReasonName(Reason reason) {
  switch (reason) {
    case Reason::kInvalidRequest:
      return "INVALID_REQUEST";
    case Reason::kInvalidData:
      return "INVALID_DATA";
    case Reason::kLabelsRequired:
      return "LABELS_REQUIRED";
    case Reason::kFeaturesRequired:
      return "FEATURES_REQUIRED";
    case Reason::kNoUnbiasedWeights:
      return "NO_UNBIASED_WEIGHTS";
    case Reason::kDatasetNotFound:
      return "DATASET_NOT_FOUND";
    case Reason::kSignalsNotFound:
      return "SIGNALS_NOT_FOUND";
    case Reason::kTargetNotFound:
      return "TARGET_NOT_FOUND";
    case Reason::kRunNotFound:
      return "RUN_NOT_FOUND";
    case Reason::kRunReplaced:
      return "RUN_REPLACED";
    case Reason::kRewardsMissing:
      return "REWARDS_MISSING";
    case Reason::kPlanChanged:
      return "PLAN_CHANGED";
    case Reason::kLimitExceeded:
      return "LIMIT_EXCEEDED";
    case Reason::kMemoryExhausted:
      return "MEMORY_EXHAUSTED";
    case Reason::kDatasetDamaged:
      return "DATASET_DAMAGED";
    case Reason::kStorageFailed:
      return "STORAGE_FAILED";
    case Reason::kUnauthenticated:
      return "UNAUTHENTICATED";
    case Reason::kPermissionDenied:
      return "PERMISSION_DENIED";
    case Reason::kCancelled:
      return "CANCELLED";
    case Reason::kShuttingDown:
      return "SHUTTING_DOWN";
    case Reason::kAccessChanged:
      return "ACCESS_CHANGED";
    case Reason::kInternal:
      break;
  }
  return "INTERNAL";
}

}  // namespace varibatch
