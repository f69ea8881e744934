#include "core/io/columnar/arrow_support.h"

#include <arrow/memory_pool.h>

#include "absl/strings/escaping.h"
#include "core/base/error.h"
#include "core/base/memory_budget.h"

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
  const std::string_view cause = status.message();
  Fail(Reason::kInvalidData, "is damaged or truncated (",
       absl::CHexEscape(cause.substr(0, std::min<size_t>(cause.find('\n'), 200))),
       "); save or copy it again");
}

}  // namespace varibatch::io
