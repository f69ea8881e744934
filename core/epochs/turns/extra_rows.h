#pragma once

#include <cstdint>
#include <span>

#include "core/base/buffer.h"
#include "core/plan/draw_context.h"

namespace varibatch {

// A subgroup that has one row more in `count` steps than in the others.
struct ExtraRows {
  int32_t count;
  // Those of one source are consecutive.
  int32_t source;
  // Numbered from 0, or -1 if its class needs no care.
  int32_t label;
};

// Returns each subgroup's steps in rising order, one subgroup after another. Every step gets as
// many as any other, and each source's are within one of their mean.
//
// It halves the steps again and again. Where a subgroup's count does not divide evenly, two such
// pool their fractions until one is whole, first within a source and then across sources. The one
// that gains is chosen to keep the classes even, and then each subgroup's running count.
Buffer<int32_t> SpreadExtraRows(std::span<const ExtraRows> subgroups, Index steps, Random random,
                                const DrawContext& context);

}  // namespace varibatch
