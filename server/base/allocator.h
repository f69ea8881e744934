#pragma once

#include "core/base/types.h"

// The memory limit counts what is allocated. These keep what the process holds close to that.
namespace varibatch::server {

// Before any thread starts. Left to itself, the allocator keeps up to eight heaps for each core,
// and lets each sit on 64 MiB that was freed.
void ConfigureAllocator(int threads);

// Returns the gaps between allocations to the system, whenever they may have grown.
class HeapTrimmer {
 public:
  // To be called now and then.
  void TrimIfDue();

 private:
  // The least that the process has held beyond the budget's count since the last trim.
  Index least_uncounted_ = 0;
};

}  // namespace varibatch::server
