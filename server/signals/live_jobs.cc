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
    if (bytes > capacity_.bytes) {
      Fail(Reason::kLimitExceeded, "there is no room for this job's signals, of up to ",
           CeilDiv(bytes, 1 << 20), " MiB, within the limit of ", capacity_.bytes >> 20,
           " MiB; use fewer columns, or raise --max-signals-size (and, without --state-dir, "
           "--max-memory)");
    }
    if (others.items >= capacity_.items || others.bytes + bytes > capacity_.bytes) {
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

LiveJobs::Aged LiveJobs::NoteOutcome(const std::string& job, Outcome latest, Index kept) {
  const absl::MutexLock lock(mutex_);
  std::deque<Outcome>& past = jobs_[job].past;
  past.push_front(std::move(latest));
  Aged aged;
  if (past.size() > 2) aged.spent = past[2];
  if (std::ssize(past) <= std::max<Index>(kept, 2)) return aged;
  aged.expired = std::move(past.back());
  past.pop_back();
  // A round whose reports changed nothing has the snapshot of the one before.
  if (std::ranges::count(past, aged.expired->snapshot, &Outcome::snapshot) > 0)
    aged.expired->snapshot.clear();
  return aged;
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
