#pragma once

#include "core/plan/method.h"

namespace varibatch {

// Dart throwing (Zhang, Oztireli and Mandt): rows are drawn from the target, and
// each is accepted unless it lies within the radius of an accepted one.
Method PoissonDiskMethod();

}  // namespace varibatch
