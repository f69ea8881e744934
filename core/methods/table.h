#pragma once

#include <span>
#include <string_view>

#include "core/plan/method.h"

namespace varibatch {

// Every method. The first is the default.
std::span<const Method> Methods();

// Refuses a name that no method has.
const Method& FindMethod(std::string_view name);

}  // namespace varibatch
