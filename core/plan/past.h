#pragma once

#include <cstdint>
#include <string>

#include "core/base/buffer.h"

namespace varibatch {

// Where a row stands in its source's passes.
enum class Standing : uint8_t { kUnseen, kDue, kHadInThisPass };

// What a run trained on under its earlier plans.
struct Past {
  Standing Of(Index row) const {
    return row < standings.size() ? standings[row] : Standing::kUnseen;
  }

  // Names all the rest.
  std::string id;
  // The first step of the plan that follows.
  Index first_step = 0;
  // By row. Later rows are new.
  Buffer<Standing> standings{};
  // What could not be recalled of the last plan, for its user. Empty if nothing.
  std::string loss{};
};

}  // namespace varibatch
