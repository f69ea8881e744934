#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>

#include "absl/synchronization/mutex.h"
#include "core/base/inputs.h"
#include "core/base/structure_cache.h"
#include "core/base/structure_store.h"
#include "core/base/thread_pool.h"
#include "core/base/types.h"

namespace varibatch {

struct Progress {
  std::string stage;
  double fraction = 0;
};

// Bounds on estimated multiply-adds, of which a core does some 3e10 a second.
struct WorkLimits {
  // For one stage of a preparation or of a statistic.
  double request = 1e14;
  // For one batch, which may be finished even if its caller has left.
  double batch = 1e11;
};

// One caller's long computation: where it gets threads and shared structures, how far it has
// come, and whether anyone still wants it. One thread drives a computation; any may read its
// progress.
class Computation {
 public:
  // `helpers` lend their threads to ParallelFor. `abandoned` is polled from any of them.
  Computation(StructureCache& cache, ThreadPool& helpers, std::function<bool()> abandoned = nullptr,
              WorkLimits limits = {})
      : cache_(cache), helpers_(helpers), abandoned_(std::move(abandoned)), limits_(limits) {}

  // The structure of this type that is made from `inputs`. `build` makes it, unless it exists or
  // another computation is making it, and must depend on nothing else.
  template <typename Build, typename T = std::invoke_result_t<Build>>
  std::shared_ptr<const T> Share(const Inputs& inputs, const Build& build) {
    static_assert(std::is_class_v<T>, "wrap the value in a struct that says what it is");
    const std::string key = absl::StrCat(typeid(T).name(), "/", inputs.id());
    return std::static_pointer_cast<const T>(cache_.Get(key, *this, [&] {
      return std::static_pointer_cast<const void>(
          std::shared_ptr<const T>(new T(LoadOrBuild<T>(key, build))));
    }));
  }

  // Calls body(first, last) on consecutive ranges of `grain` items. The ranges do not depend on
  // the number of threads, so neither does a result that is kept for each range.
  void ParallelFor(std::string_view stage, Index count, Index grain,
                   const std::function<void(Index first, Index last)>& body);

  // They outlive the computation, and all that it prepares.
  ThreadPool& helpers() const { return helpers_; }

  // Throws kCancelled once the caller has left, unless other computations wait for what this one
  // builds.
  void ThrowIfCancelled() const;

  // Refuse, before it starts, work that is past a limit. `remedy` says how to ask for less.
  void RequireWork(double multiply_adds, std::string_view remedy) const;
  void RequireBatchWork(double multiply_adds, std::string_view remedy) const;

  Progress progress() const;
  // For a stage that is not one ParallelFor.
  void set_progress(Progress progress);

 private:
  friend class StructureCache;

  template <typename T, typename Build>
  T LoadOrBuild(const std::string& key, const Build& build) {
    if constexpr (Storable<T>) {
      if (StructureStore* store = cache_.store()) {
        T value;
        StructureStore::Parts parts;
        ListParts(value, parts);
        if (auto loaded = store->Load(key); loaded.size() == parts.size()) {
          auto next = loaded.begin();
          TakeParts(value, next);
          return value;
        }
        const auto start = std::chrono::steady_clock::now();
        value = build();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        parts.clear();
        ListParts(value, parts);
        store->Save(key, parts, taken.count());
        return value;
      }
    }
    return build();
  }

  bool cancelled() const { return abandoned_ && dependants_ == 0 && abandoned_(); }

  StructureCache& cache_;
  ThreadPool& helpers_;
  std::function<bool()> abandoned_;
  WorkLimits limits_;
  std::atomic<int> dependants_ = 0;
  mutable absl::Mutex mutex_;
  Progress progress_ ABSL_GUARDED_BY(mutex_){"preparing"};
};

}  // namespace varibatch
