#include "server/curricula/curricula.h"

#include <random>

#include "core/base/error.h"
#include "server/base/name.h"

namespace varibatch::server {
namespace {

// A job whose ranks come back under new names for ever must not grow for ever.
constexpr size_t kMostReplaced = 65'536;

// No server gives the same twice, so that a run is never taken for an earlier one.
std::string NewRunId(const std::string& job_hash) {
  std::random_device random;
  return absl::StrCat(job_hash, "-", absl::Hex(random()), absl::Hex(random()));
}

}  // namespace

std::shared_ptr<SharedRun> Curricula::Join(const Member& member, const CurriculumPlan& plan) {
  ValidateName("job", member.job);
  const Key key(member.dataset, HashText(member.job));
  const std::string name = HashText(absl::StrCat(member.shard.rank, "/", member.name));
  const absl::MutexLock lock(mutex_);
  if (!jobs_.contains(key) && std::ssize(jobs_) >= most_) {
    Fail(Reason::kLimitExceeded, "the server has ", most_,
         " curricula open, which is its limit; close some, or raise --max-streams");
  }
  Job& job = jobs_[key];
  job.silence = {};
  if (job.replaced.contains(name)) {
    Fail(Reason::kRunReplaced, "another process has joined this job as rank ", member.shard.rank,
         ", or begun it anew. If two jobs have the same options on this server, give each a job "
         "name of its own; if a rank was lost, resume every rank from one checkpoint");
  }
  const auto former = job.members.find(member.shard.rank);
  if (former != job.members.end() && former->second != name) {
    // Until a step is whole, the others may as well belong to the new run, and will join it.
    const bool has_begun = job.run && job.run->has_history();
    if (job.replaced.size() > kMostReplaced) job.replaced.clear();
    for (const auto& [rank, other] : job.members) {
      if (has_begun || rank == member.shard.rank) job.replaced.insert(other);
    }
    job.run = nullptr;
  }
  if (!job.run) {
    job.run = std::make_shared<SharedRun>(NewRunId(key.second), plan, member.shard.world_size);
    job.plan_id = plan.id;
    job.members.clear();
    job.present.clear();
  }
  if (job.plan_id != plan.id || job.run->world_size() != member.shard.world_size) {
    Fail(Reason::kInvalidRequest,
         "the ranks of this job differ in their data, options or world_size; give them all the "
         "same, and give a new job a new name");
  }
  job.members[member.shard.rank] = name;
  job.present.insert(member.shard.rank);
  return job.run;
}

Curricula::Job* Curricula::JobOf(const std::string& dataset, const std::string& id) {
  const auto found = jobs_.find(Key(dataset, id.substr(0, id.find('-'))));
  const bool is_open = found != jobs_.end() && found->second.run && found->second.run->id() == id;
  return is_open ? &found->second : nullptr;
}

std::shared_ptr<SharedRun> Curricula::Find(const std::string& dataset, const std::string& id) {
  const absl::MutexLock lock(mutex_);
  Job* job = JobOf(dataset, id);
  if (job == nullptr) {
    Fail(Reason::kRunNotFound,
         "this server does not hold the run, or no longer; open it again with its history");
  }
  job->silence = {};
  return job->run;
}

void Curricula::Leave(const std::string& dataset, const std::string& id, Index rank) {
  const absl::MutexLock lock(mutex_);
  Job* job = JobOf(dataset, id);
  if (job == nullptr) return;
  job->present.erase(rank);
  if (!job->present.empty()) return;
  job->run = nullptr;
  if (job->replaced.empty()) jobs_.erase(Key(dataset, id.substr(0, id.find('-'))));
}

void Curricula::ForgetIdle() {
  const absl::MutexLock lock(mutex_);
  std::erase_if(jobs_, [&](const auto& entry) {
    const Job& job = entry.second;
    return job.silence.seconds() > idle_seconds_ && job.run.use_count() <= 1;
  });
}

}  // namespace varibatch::server
