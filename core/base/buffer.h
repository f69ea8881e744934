#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "core/base/types.h"

namespace varibatch {

// Zeroed, cache-aligned memory, charged to the MemoryBudget until its last owner lets go.
// The size is a double so that an absurd shape is refused rather than wrapped around.
std::shared_ptr<void> AllocateCharged(double bytes);
// The same, uncharged, for a caller that holds a reservation from ReserveMemory.
std::shared_ptr<void> AllocateReserved(Index bytes);

// While one lives, the thread's Buffers are within a reservation that its owner holds. They are
// then not charged, and so never refused.
class WithinReservation {
 public:
  WithinReservation();
  WithinReservation(const WithinReservation&) = delete;
  WithinReservation& operator=(const WithinReservation&) = delete;
  ~WithinReservation();
};

// A fixed-size array, for everything that grows with the data or with the square of a batch.
template <typename T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(Index rows, Index columns = 1)
      : owner_(
            AllocateCharged(static_cast<double>(rows) * static_cast<double>(columns) * sizeof(T))),
        data_(static_cast<T*>(owner_.get())),
        size_(rows * columns) {}
  // Refers to memory that `owner` keeps alive, such as a read-only file mapping.
  Buffer(std::shared_ptr<void> owner, const T* data, Index size)
      : owner_(std::move(owner)), data_(const_cast<T*>(data)), size_(size) {}

  // Within a reservation that the caller holds.
  static Buffer Reserved(Index size) {
    std::shared_ptr<void> memory = AllocateReserved(size * static_cast<Index>(sizeof(T)));
    const auto* data = static_cast<const T*>(memory.get());
    return {std::move(memory), data, size};
  }

  static Buffer CopyOf(std::span<const T> values) {
    Buffer copy(std::ssize(values));
    std::ranges::copy(values, copy.data());
    return copy;
  }

  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    owner_ = std::move(other.owner_);
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  // Makes room for `size` values, keeping the memory if it is large enough but not the contents.
  T* Reserve(Index size) {
    if (size > size_) {
      *this = Buffer();
      *this = Buffer(size);
    }
    return data_;
  }

  Index size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }

  std::span<T> Slice(Index first, Index last) { return {data_ + first, data_ + last}; }
  std::span<const T> Slice(Index first, Index last) const { return {data_ + first, data_ + last}; }

 private:
  std::shared_ptr<void> owner_;
  T* data_ = nullptr;
  Index size_ = 0;
};

// 0, 1, ..., count - 1.
Buffer<Index> Iota(Index count);

}  // namespace varibatch
