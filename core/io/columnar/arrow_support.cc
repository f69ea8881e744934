#include "core/io/columnar/arrow_support.h"

#include <arrow/memory_pool.h>

#include "absl/strings/match.h"
#include "core/base/memory_budget.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

class BudgetedPool : public arrow::ProxyMemoryPool {
 public:
  BudgetedPool() : ProxyMemoryPool(arrow::system_memory_pool()) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    return Charged(size, [&] { return ProxyMemoryPool::Allocate(size, alignment, out); });
  }

  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                           uint8_t** bytes) override {
    return Charged(new_size - old_size, [&] {
      return ProxyMemoryPool::Reallocate(old_size, new_size, alignment, bytes);
    });
  }

  void Free(uint8_t* bytes, int64_t size, int64_t alignment) override {
    ProxyMemoryPool::Free(bytes, size, alignment);
    MemoryBudget::Global().Release(size);
  }

 private:
  template <typename Take>
  static arrow::Status Charged(int64_t size, const Take& take) try {
    MemoryBudget::Global().Charge(static_cast<double>(size));
    arrow::Status status = take();
    if (!status.ok()) MemoryBudget::Global().Release(size);
    return status;
  } catch (const Error& error) {
    return arrow::Status::OutOfMemory(error.what());
  }
};

}  // namespace

arrow::MemoryPool* ChargedPool() {
  static auto* const pool = new BudgetedPool;
  return pool;
}

void Check(const arrow::Status& status) {
  if (status.ok()) return;
  if (status.IsOutOfMemory()) Fail(Reason::kMemoryExhausted, status.message());
  if (absl::StrContains(status.message(), "Invalid UTF8")) {
    Fail(Reason::kInvalidData, "has text that is not UTF-8; save the file as UTF-8");
  }
  Fail(Reason::kInvalidData, "is damaged or truncated (", Escaped(status.message()),
       "); save or copy it again");
}

}  // namespace varibatch::io
