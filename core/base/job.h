#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "core/base/structure_cache.h"
#include "core/base/thread_pool.h"
#include "core/base/types.h"

namespace varibatch {

struct Progress {
  std::string stage;
  double fraction = 0;
};

// One caller's long computation: where it gets threads and shared structures, how far it has
// come, and whether anyone still wants it. One thread drives a job; any may read its progress.
class Job {
 public:
  // `helpers` lend their threads to ParallelFor. `abandoned` is polled from any of them.
  Job(StructureCache& cache, ThreadPool& helpers, std::function<bool()> abandoned = nullptr)
      : cache_(cache), helpers_(helpers), abandoned_(std::move(abandoned)) {}

  // The structure named `key`, built by `build` unless it exists or another job is building it.
  // The key must spell out everything that the result depends on.
  template <typename Build, typename T = std::invoke_result_t<Build>>
  std::shared_ptr<const T> Share(const std::string& key, const Build& build) {
    return std::static_pointer_cast<const T>(cache_.Get(key, *this, [&] {
      return std::static_pointer_cast<const void>(std::shared_ptr<const T>(new T(build())));
    }));
  }

  // Calls body(first, last) on consecutive ranges of `grain` items. The ranges do not depend on
  // the number of threads, so neither does a result that is kept for each range.
  void ParallelFor(std::string_view stage, Index count, Index grain,
                   const std::function<void(Index first, Index last)>& body);

  // Throws kCancelled once the caller has left, unless other jobs wait for what this one builds.
  void ThrowIfCancelled() const;

  Progress progress() const;

 private:
  friend class StructureCache;
  bool cancelled() const { return abandoned_ && dependants_ == 0 && abandoned_(); }
  void set_progress(Progress progress);

  StructureCache& cache_;
  ThreadPool& helpers_;
  std::function<bool()> abandoned_;
  std::atomic<int> dependants_ = 0;
  mutable std::mutex mutex_;
  Progress progress_{"preparing"};
};

}  // namespace varibatch
