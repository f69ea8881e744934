#include "core/methods/epochs/stratified.h"

#include "core/methods/epochs/strata.h"

namespace varibatch {

Method StratifiedMethod() {
  return {.name = "stratified",
          .options = {kMixBy, kMix},
          .needs_features = false,
          .keeps_distinct = true,
          .tries_labels = true,
          .make = DrawStrata};
}

}  // namespace varibatch
