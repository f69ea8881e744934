#pragma once

#include "core/methods/epochs/deal.h"

// Revision 1 with an uneven target draws each batch afresh, so that an epoch misses some rows. Only
// released plan ids need this.
namespace varibatch {

SamplerPointer DrawProportionalAfresh(const SamplerSetup& setup);
DealPointer DealStrataAfresh(const SamplerSetup& setup);

}  // namespace varibatch
