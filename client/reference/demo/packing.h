#pragma once

#include "client/reference/demo/saving.h"
#include "varibatch/client.h"

namespace varibatch::demo {

// Counts an epoch's tokens, and then its ranks' idle time, in shuffled and in packed steps.
std::array<Saving, 2> SaveTokensAndWaits(const client::Client& client, uint64_t seed);

}  // namespace varibatch::demo
