#pragma once

#include "client/reference/demo/saving.h"
#include "varibatch/client.h"

namespace varibatch::demo {

// Trains a small policy by GRPO, on shuffled prompts and on a curriculum's.
Saving SaveRollouts(const client::Client& client, uint64_t seed);

}  // namespace varibatch::demo
