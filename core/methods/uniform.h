#pragma once

#include "core/plan/method.h"

namespace varibatch {

// A fresh permutation each epoch. With an uneven target, rows in proportion to it.
Method UniformMethod();

}  // namespace varibatch
