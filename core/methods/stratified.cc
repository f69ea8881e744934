#include "core/methods/stratified.h"

#include "core/epochs/stratified_epochs.h"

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
