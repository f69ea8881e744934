#include "core/methods/stratified.h"

#include "core/epochs/stratified_epochs.h"

namespace varibatch {

Method StratifiedMethod() {
  return {.name = "stratified",
          .options = {kMixBy, kMix, kMixUnit, kSingleSource},
          .needs_features = false,
          .has_epochs = true,
          .tries_labels = true,
          .make = DrawStrata};
}

}  // namespace varibatch
