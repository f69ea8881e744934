#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"

namespace varibatch::server {

// One T for each key, for as long as somebody holds it. Thread-safe.
template <typename T>
class SharedByKey {
 public:
  std::shared_ptr<T> Get(const std::string& key) {
    const absl::MutexLock lock(mutex_);
    std::shared_ptr<T> value = values_[key].lock();
    if (value) return value;
    values_[key] = value = std::make_shared<T>();
    std::erase_if(values_, [](const auto& entry) { return entry.second.expired(); });
    return value;
  }

  bool Held(const std::string& key) const {
    const absl::MutexLock lock(mutex_);
    const auto found = values_.find(key);
    return found != values_.end() && !found->second.expired();
  }

 private:
  mutable absl::Mutex mutex_;
  std::map<std::string, std::weak_ptr<T>> values_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
