#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/buffer.h"

// Lists whose length is not known beforehand, charged to the memory limit.
namespace varibatch {

template <typename T>
class GrowingBuffer {
 public:
  void Add(T value) {
    if (size_ == room_.size()) {
      Buffer<T> larger(std::max<Index>(64, 2 * size_));
      std::ranges::copy(room_, larger.data());
      room_ = std::move(larger);
    }
    room_[size_++] = value;
  }

  Index size() const { return size_; }
  std::span<const T> values() const { return room_.Slice(0, size_); }

 private:
  Buffer<T> room_;
  Index size_ = 0;
};

// Owns copies of its texts, which never move.
class GrowingTexts {
 public:
  void Add(std::string_view text) {
    if (text.size() > free_.size()) {
      const Index usual = Index{1024} << std::min<size_t>(blocks_.size(), 12);
      free_ = blocks_.emplace_back(std::max(usual, std::ssize(text)));
    }
    std::ranges::copy(text, free_.data());
    texts_.Add({free_.data(), text.size()});
    free_ = free_.subspan(text.size());
  }

  Index size() const { return texts_.size(); }
  std::span<const std::string_view> values() const { return texts_.values(); }

 private:
  std::vector<Buffer<char>> blocks_;
  std::span<char> free_;
  GrowingBuffer<std::string_view> texts_;
};

}  // namespace varibatch
