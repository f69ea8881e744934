#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/buffer.h"

namespace varibatch {

// Keeps prepared structures between runs, each as a list of byte arrays. Called from many
// threads, though never twice at once for one key. A key names all that its value depends on.
class StructureStore {
 public:
  using Parts = std::vector<std::span<const std::byte>>;
  using OwnedParts = std::vector<Buffer<std::byte>>;

  virtual ~StructureStore() = default;

  // Exactly the parts that were saved, each aligned to 64 bytes; none if absent or damaged.
  virtual OwnedParts Load(const std::string& key) = 0;
  // May decline, as for a structure that is quicker to build than to read. Does not throw.
  virtual void Save(const std::string& key, const Parts& parts, double build_seconds) = 0;
};

// A structure can be stored if its Fields() ties together all of its members: numbers, Buffers
// and other such structures.
template <typename T>
concept Storable = requires(T value) { value.Fields(); };

template <typename T>
void ListParts(T& value, StructureStore::Parts& parts) {
  if constexpr (Storable<T>) {
    std::apply([&](auto&... fields) { (ListParts(fields, parts), ...); }, value.Fields());
  } else if constexpr (std::is_arithmetic_v<T>) {
    parts.push_back(std::as_bytes(std::span(&value, 1)));
  } else {
    parts.push_back(std::as_bytes(value.Slice(0, value.size())));
  }
}

// The inverse of ListParts. Takes what it needs from `next` and advances it.
template <typename T>
void TakeParts(T& value, StructureStore::OwnedParts::iterator& next) {
  if constexpr (Storable<T>) {
    std::apply([&](auto&... fields) { (TakeParts(fields, next), ...); }, value.Fields());
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::memcpy(&value, next->data(), std::min<size_t>(sizeof value, next->size()));
    ++next;
  } else {
    using Element = std::remove_pointer_t<decltype(value.data())>;
    const auto bytes = std::make_shared<Buffer<std::byte>>(std::move(*next++));
    value = T(bytes, reinterpret_cast<const Element*>(bytes->data()),
              bytes->size() / static_cast<Index>(sizeof(Element)));
  }
}

}  // namespace varibatch
