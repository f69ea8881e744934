#pragma once

#include <cstdint>

namespace varibatch {

// A row number, a count or an offset. Signed, so that differences are safe.
using Index = int64_t;

constexpr Index CeilDiv(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index RoundUp(Index value, Index multiple) { return CeilDiv(value, multiple) * multiple; }

}  // namespace varibatch
