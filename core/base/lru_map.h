#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "core/base/types.h"

namespace varibatch {

// Values by key, in the order of their last use, with the sum of their sizes. It drops nothing by
// itself: its owner knows the limits, and what may go. A value stays where it is until it is
// taken out. Not thread-safe.
template <typename Value>
class LruMap {
 public:
  struct Entry {
    std::string key;
    Value value;
    Index bytes = 0;
  };

  LruMap() = default;
  // A copy's index would point into the original.
  LruMap(const LruMap&) = delete;
  LruMap& operator=(const LruMap&) = delete;

  Index size() const { return std::ssize(entries_); }
  Index bytes() const { return bytes_; }

  // The least recently used comes first.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  // Null if it is absent. Does not count as a use.
  const Entry* Peek(std::string_view key) const {
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &*found->second;
  }

  // The same, but it counts as a use.
  const Entry* Use(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return &entries_.back();
  }

  // Sets the entry's size and counts as a use. A new entry's value is Value().
  Value& Put(std::string_view key, Index bytes) {
    if (Use(key) == nullptr) {
      // Spliced in last, so that a failed allocation changes nothing.
      std::list<Entry> added(1);
      added.front().key = key;
      index_.emplace(added.front().key, added.begin());
      entries_.splice(entries_.end(), added);
    }
    bytes_ += bytes - std::exchange(entries_.back().bytes, bytes);
    return entries_.back().value;
  }

  // Removes the entry, if there is one, and hands it over.
  std::optional<Entry> Take(std::string_view key) {
    const auto node = index_.extract(key);
    if (!node) return std::nullopt;
    Entry taken = std::move(*node.mapped());
    entries_.erase(node.mapped());
    bytes_ -= taken.bytes;
    return taken;
  }

  // Takes the least recently used entry, or the least recently used for which `may_go` holds.
  std::optional<Entry> TakeOldest() {
    return TakeOldest([](const Entry&) { return true; });
  }
  template <typename Predicate>
  std::optional<Entry> TakeOldest(const Predicate& may_go) {
    for (const Entry& entry : entries_) {
      if (may_go(entry)) return Take(entry.key);
    }
    return std::nullopt;
  }

  // Takes every entry for which `may_go` holds, in one pass.
  template <typename Predicate>
  std::list<Entry> TakeAll(const Predicate& may_go) {
    std::list<Entry> taken;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      if (!may_go(std::as_const(*entry))) continue;
      index_.erase(entry->key);
      bytes_ -= entry->bytes;
      taken.splice(taken.end(), entries_, entry);
    }
    return taken;
  }

 private:
  std::list<Entry> entries_;
  // Its keys are views of the entries' own.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
  Index bytes_ = 0;
};

}  // namespace varibatch
