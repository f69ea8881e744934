#include "server/base/allocator.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/base/memory_budget.h"

namespace varibatch::server {
namespace {

// Mapped files are left out.
Index OwnResidentBytes() {
  Index size = 0;
  Index resident = 0;
  Index of_files = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGE_SIZE);
}

}  // namespace

void ConfigureAllocator(int threads) {
  mallopt(M_ARENA_MAX, threads);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

void HeapTrimmer::TrimIfDue() {
  constexpr Index kStep = Index{8} << 20;
  const Index used = MemoryBudget::Global().used();
  const Index uncounted = OwnResidentBytes() - used;
  least_uncounted_ = std::min(least_uncounted_, uncounted);
  if (uncounted - least_uncounted_ < kStep) return;
  malloc_trim(0);
  least_uncounted_ = OwnResidentBytes() - used;
}

}  // namespace varibatch::server
