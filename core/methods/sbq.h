#pragma once

#include "core/plan/method.h"

namespace varibatch {

// Sequential Bayesian quadrature (Huszar and Duvenaud, UAI 2012). A row lowers the integral's
// posterior variance by the square of its posterior mean embedding over its posterior variance.
Method SbqMethod();

}  // namespace varibatch
