#include "server/signals/live_jobs.h"

#include <algorithm>
#include <ranges>

namespace varibatch::server {

void LiveJobs::Hear(const std::string& job, Index bytes) {
  const absl::MutexLock lock(mutex_);
  const auto found = jobs_.find(job);
  if (found == jobs_.end() || !Lives(found->second) || found->second.bytes < bytes) {
    std::erase_if(jobs_, [&](const auto& entry) { return !Lives(entry.second); });
    Shelf::Capacity others{0, 0};
    for (const auto& [name, other] : jobs_) {
      if (name != job) others = {others.items + 1, others.bytes + other.bytes};
    }
    // Alone, it may as well try: the bound is seldom reached.
    if (others.items > 0 &&
        (others.items >= capacity_.items || others.bytes + bytes > capacity_.bytes)) {
      Fail(Reason::kLimitExceeded, "there is no room for this job's signals, of up to ",
           CeilDiv(bytes, 1 << 20), " MiB: ", others.items, " jobs that were active in the last ",
           idle_seconds_, " s may need ", CeilDiv(others.bytes, 1 << 20),
           " MiB, and the limits are ", capacity_.items, " jobs and ", capacity_.bytes >> 20,
           " MiB; wait for one to end, or raise --max-snapshots or --max-signals-size (and, "
           "without --state-dir, --max-memory)");
    }
  }
  Job& heard = jobs_[job];
  heard.silence = {};
  heard.bytes = std::max(heard.bytes, bytes);
}

void LiveJobs::Hold(const std::string& job, Index round, const std::string& item) {
  const absl::MutexLock lock(mutex_);
  jobs_[job].items.emplace(round, item);
}

void LiveJobs::ReleaseBefore(const std::string& job, Index round) {
  const absl::MutexLock lock(mutex_);
  std::erase_if(jobs_[job].items, [&](const auto& held) { return held.first < round; });
}

bool LiveJobs::Need(const std::string& item) const {
  const absl::MutexLock lock(mutex_);
  return std::ranges::any_of(std::views::values(jobs_), [&](const Job& job) {
    const auto items = std::views::values(job.items);
    return std::ranges::find(items, item) != items.end() && Lives(job);
  });
}

void LiveJobs::Forget(const std::string& content_id) {
  const absl::MutexLock lock(mutex_);
  std::erase_if(jobs_, [&](const auto& entry) { return entry.first.starts_with(content_id); });
}

}  // namespace varibatch::server
