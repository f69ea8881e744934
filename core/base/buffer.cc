#include "core/base/buffer.h"

#include <sys/mman.h>

#include <cstring>
#include <new>
#include <numeric>

#include "core/base/error.h"
#include "core/base/memory_budget.h"

namespace varibatch {
namespace {

constexpr std::align_val_t kCacheLine{64};
// From this size memory comes straight from the kernel: it is committed only when touched, goes
// back when freed, and can use huge pages, which random access to rows depends on.
constexpr Index kMapFrom = Index{4} << 20;

thread_local int reservations_held = 0;

void* Allocate(Index bytes) {
  if (bytes < kMapFrom) {
    void* memory = operator new(bytes, kCacheLine, std::nothrow);
    return memory == nullptr ? nullptr : std::memset(memory, 0, bytes);
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void Free(void* memory, Index bytes) {
  if (bytes < kMapFrom) {
    operator delete(memory, kCacheLine);
  } else {
    munmap(memory, bytes);
  }
}

[[noreturn]] void FailToAllocate(Index bytes) {
  Fail(Reason::kMemoryExhausted, "the system refused ", bytes >> 20,
       " MiB; use less data or a machine with more memory");
}

}  // namespace

std::shared_ptr<void> AllocateReserved(Index bytes) {
  void* memory = Allocate(bytes);
  if (memory == nullptr) FailToAllocate(bytes);
  return {memory, [bytes](void* owned) { Free(owned, bytes); }};
}

WithinReservation::WithinReservation() { ++reservations_held; }
WithinReservation::~WithinReservation() { --reservations_held; }

std::shared_ptr<void> AllocateCharged(double bytes) {
  if (bytes <= 0) return nullptr;
  if (reservations_held > 0) return AllocateReserved(static_cast<Index>(bytes));
  MemoryBudget::Global().Charge(bytes);
  const auto size = static_cast<Index>(bytes);
  void* memory = Allocate(size);
  if (memory == nullptr) {
    MemoryBudget::Global().Release(size);
    FailToAllocate(size);
  }
  return {memory, [size](void* owned) {
            Free(owned, size);
            MemoryBudget::Global().Release(size);
          }};
}

Buffer<Index> Iota(Index count) {
  Buffer<Index> values(count);
  std::iota(values.begin(), values.end(), Index{0});
  return values;
}

}  // namespace varibatch
