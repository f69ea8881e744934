#include "server/datasets/registry.h"

#include <algorithm>
#include <ranges>

#include "core/data/row_ranges.h"
#include "server/base/name.h"
#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

void LogReady(const std::string& name, const Dataset& dataset) {
  Log(LogLevel::kInfo, "dataset_ready",
      {{"dataset", name},
       {"rows", dataset.rows()},
       {"columns", dataset.source_columns()},
       {"classes", dataset.labels.class_count()},
       {"content_id", dataset.content_id}});
}

// Those from a file are whatever its columns are called.
void ValidateAttributeNames(const Dataset& dataset) {
  for (const Attribute& attribute : dataset.attributes) ValidateName("attribute", attribute.name);
}

}  // namespace

void Registry::Restore() {
  if (files_ == nullptr) return;
  const absl::MutexLock change(change_mutex_);
  const absl::MutexLock lock(mutex_);
  for (const Entry& entry : files_->Restore()) {
    entries_[entry.name] = entry;
    if (entry.name.starts_with(kOwnPrefix)) idle_since_[entry.name] = {};
    if (entry.dataset) {
      LogReady(entry.name, *entry.dataset);
    } else {
      Log(LogLevel::kError, "dataset_damaged",
          {{"dataset", entry.name}, {"message", entry.damage}});
    }
  }
  lost_names_ = files_->lost_names();
}

void Registry::AddAtStartUp(const std::string& name, std::shared_ptr<const Dataset> dataset) {
  const absl::MutexLock change(change_mutex_);
  CheckRoomFor(name);
  ValidateAttributeNames(*dataset);
  if (!start_up_names_.insert(name).second) {
    Fail(Reason::kInvalidRequest, "two datasets are named '", name, "'; rename one");
  }
  absl::ReleasableMutexLock lock(mutex_);
  const auto stored = entries_.find(name);
  if (stored == entries_.end()) {
    lock.Release();
    Publish(name, SharedCopyOf(std::move(dataset)));
  } else if (const auto& upload = stored->second.dataset;
             !upload || upload->content_id != dataset->content_id) {
    Log(LogLevel::kWarning, "dataset_overridden",
        {{"dataset", name},
         {"message", "an upload replaced this file; to serve the file, delete it and restart"}});
  }
}

void Registry::CheckRoomFor(const std::string& name) const {
  ValidateName("dataset", name);
  const absl::MutexLock lock(mutex_);
  if (std::ssize(entries_) >= most_datasets_ && !entries_.contains(name)) {
    Fail(Reason::kLimitExceeded, "the server is at its limit of ", most_datasets_,
         " datasets; delete one, or raise --max-datasets");
  }
}

void Registry::Put(const std::string& name, std::shared_ptr<const Dataset> dataset) {
  const absl::MutexLock change(change_mutex_);
  Store(name, std::move(dataset));
}

std::shared_ptr<const Dataset> Registry::Append(const std::string& name,
                                                std::string_view content_id, Index rows,
                                                const Dataset& added) {
  const absl::MutexLock change(change_mutex_);
  const std::shared_ptr<const Dataset> current = Find(name);
  if (rows >= 1 && (current->rows() == rows || current->rows() - added.rows() == rows)) {
    if (const auto base = FirstRows(current, rows); base->content_id == content_id) {
      auto whole = Concatenate(*base, added);
      if (base == current) Store(name, whole);
      if (base == current || whole->content_id == current->content_id) return whole;
    }
  }
  Fail(Reason::kPlanChanged, "the dataset '", name,
       "' has changed since it was described; see what it holds now, and then append again");
}

void Registry::Store(const std::string& name, std::shared_ptr<const Dataset> dataset) {
  CheckRoomFor(name);
  ValidateAttributeNames(*dataset);
  if (files_ != nullptr) {
    files_->Save(name, *dataset);
    lost_names_ = files_->lost_names();
  }
  // Only now, since an equal dataset may have 16-bit features, which are never stored.
  Publish(name, SharedCopyOf(std::move(dataset)));
}

void Registry::Remove(const std::string& name) {
  {
    const absl::MutexLock change(change_mutex_);
    Lookup(name);
    if (files_ != nullptr) files_->Remove(name);
    Publish(name, nullptr);
  }
  Log(LogLevel::kInfo, "dataset_deleted", {{"dataset", name}});
  ForgetRetired();
}

std::shared_ptr<const Dataset> Registry::SharedCopyOf(
    std::shared_ptr<const Dataset> dataset) const {
  const absl::MutexLock lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.dataset && entry.dataset->content_id == dataset->content_id &&
        entry.dataset->labels.names == dataset->labels.names) {
      return entry.dataset;
    }
  }
  return dataset;
}

void Registry::Publish(const std::string& name, std::shared_ptr<const Dataset> dataset) {
  if (dataset) LogReady(name, *dataset);
  std::shared_ptr<const Dataset> old;  // Freed after the lock is released.
  const absl::MutexLock lock(mutex_);
  old = entries_[name].dataset;
  if (old && old != dataset) {
    for (const std::string& id : old->Ids()) retired_.emplace(id, old);
  }
  if (dataset) {
    entries_[name] = {name, std::move(dataset), ""};
    if (name.starts_with(kOwnPrefix)) idle_since_[name] = {};
  } else {
    entries_.erase(name);
    idle_since_.erase(name);
  }
}

void Registry::Touch(const std::string& name) {
  const absl::MutexLock lock(mutex_);
  if (const auto found = idle_since_.find(name); found != idle_since_.end()) found->second = {};
}

void Registry::RemoveIdle(double seconds) {
  absl::ReleasableMutexLock lock(mutex_);
  std::vector<std::string> idle;
  for (auto& [name, since] : idle_since_) {
    if (since.seconds() <= seconds) continue;
    idle.push_back(name);
    since = {};  // So that a removal which fails is not tried at every round.
  }
  lock.Release();
  for (const std::string& name : idle) {
    try {
      Remove(name);
    } catch (const Error& error) {
      Log(LogLevel::kWarning, "dataset_not_expired",
          {{"dataset", name}, {"message", error.what()}});
    }
  }
}

void Registry::ForgetRetired() {
  // Rather than wait behind an upload's writes, leave it to the next round.
  if (!change_mutex_.try_lock()) return;
  // Abseil has no scoped lock that only tries.
  try {
    SweepRetired();
  } catch (...) {
    change_mutex_.unlock();
    throw;
  }
  change_mutex_.unlock();
}

bool Registry::IsNamed(const std::string& content_id) const {
  const absl::MutexLock lock(mutex_);
  return std::ranges::any_of(std::views::values(entries_), [&](const Entry& entry) {
    return entry.dataset && entry.dataset->Ids().contains(content_id);
  });
}

void Registry::SweepRetired() {
  std::erase_if(retired_, [&](const auto& retired) {
    const auto& [content_id, dataset] = retired;
    if (IsNamed(content_id)) return true;
    // Asked first: a stream that ends during the eviction must get another round.
    const bool unused = dataset.expired();
    forget_(content_id);
    return unused;
  });
}

Registry::Entry Registry::Lookup(const std::string& name) const {
  ValidateName("dataset", name);
  const absl::MutexLock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    Fail(Reason::kDatasetNotFound, "there is no dataset named '", name,
         "'; upload it, or list the datasets to see their names");
  }
  return found->second;
}

std::shared_ptr<const Dataset> Registry::Find(const std::string& name) const {
  Entry entry = Lookup(name);
  if (!entry.dataset) {
    Fail(Reason::kDatasetDamaged, "the server's copy of '", name, "' is damaged (", entry.damage,
         "); upload it again");
  }
  return std::move(entry.dataset);
}

std::vector<Registry::Entry> Registry::List(
    const std::string& after, Index count,
    const std::function<bool(const std::string&)>& shown) const {
  const absl::MutexLock lock(mutex_);
  std::vector<Entry> page;
  for (auto it = entries_.upper_bound(after); it != entries_.end() && std::ssize(page) < count;
       ++it) {
    if (shown(it->first)) page.push_back(it->second);
  }
  return page;
}

Index Registry::size() const {
  const absl::MutexLock lock(mutex_);
  return std::ssize(entries_);
}

Index Registry::damaged() const {
  const absl::MutexLock lock(mutex_);
  return lost_names_ + std::ranges::count(std::views::values(entries_), nullptr, &Entry::dataset);
}

}  // namespace varibatch::server
