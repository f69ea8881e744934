#include "server/streaming/window.h"

#include <atomic>

#include "core/base/memory_budget.h"

namespace varibatch::server {
namespace {

// Of all windows. A stalled reader keeps its places, so these are held to an eighth of the limit.
std::atomic<Index> unreserved_bytes = 0;

}  // namespace

Window::Window(Index span_bytes)
    : span_bytes_(span_bytes), reservation_(ReserveMemory(kReservedPlaces * span_bytes)) {}

Window::Place Window::TryTake() {
  if (reservation_.use_count() <= kReservedPlaces) return reservation_;
  if (unreserved_bytes + span_bytes_ > MemoryBudget::Global().limit() / 8) return nullptr;
  const std::shared_ptr<void> more = ReserveFreeMemory(span_bytes_);
  if (!more) return nullptr;
  unreserved_bytes += span_bytes_;
  return {more.get(), [more, bytes = span_bytes_](void*) { unreserved_bytes -= bytes; }};
}

}  // namespace varibatch::server
