#include "server/signals/shelf.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

// Stops at the first that is not whole: a crash may have cut an append short.
std::vector<SectionFile> ReadRecords(const fs::path& path, size_t most,
                                     size_t length = std::string_view::npos) {
  std::vector<SectionFile> records;
  try {
    SharedBytes rest = MapFile(path);
    rest.bytes = rest.bytes.substr(0, length);
    while (!rest.bytes.empty() && records.size() < most) {
      const size_t size = records.emplace_back(rest).record_size();
      rest.bytes.remove_prefix(std::min(size, rest.bytes.size()));
    }
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "signals_damaged",
        {{"file", path.native()}, {"message", error.what()}});
  }
  return records;
}

SharedBytes CopyToMemory(std::span<const Section> record) {
  const auto copy = std::make_shared<Buffer<char>>(RecordSize(record));
  std::string header;
  char* next = copy->data();
  for (const std::string_view piece : LayOutSections(record, header)) {
    next = std::ranges::copy(piece, next).out;
  }
  return {copy, {copy->data(), next}};
}

}  // namespace

Shelf::Shelf(const fs::path& folder, Capacity capacity, Test in_use, Test promised)
    : capacity_(capacity), in_use_(std::move(in_use)), promised_(std::move(promised)) {
  if (folder.empty()) return;
  for (const std::string& id : folder_.emplace(folder, ".vbsignals").IdsByAge()) {
    Index bytes = 0;
    for (const SectionFile& record : ReadRecords(folder_->PathOf(id), SIZE_MAX)) {
      bytes += record.record_size();
    }
    items_.Put(id, bytes);
  }
}

std::vector<SectionFile> Shelf::Read(const std::string& id, size_t most_records) {
  absl::ReleasableMutexLock lock(mutex_);
  const auto* item = items_.Use(id);
  if (item == nullptr) return {};
  const Index bytes = item->bytes;
  if (!folder_) {
    const auto first = std::span(item->value).first(std::min(most_records, item->value.size()));
    return {first.begin(), first.end()};
  }
  lock.Release();
  folder_->Touch(id);
  return ReadRecords(folder_->PathOf(id), most_records, bytes);
}

Index Shelf::BytesOf(const std::string& id) const {
  const absl::MutexLock lock(mutex_);
  const auto* item = items_.Peek(id);
  return item != nullptr ? item->bytes : 0;
}

void Shelf::Replace(const std::string& id, std::span<const Section> record) {
  Store(id, record, /*append=*/false);
}

void Shelf::Append(const std::string& id, std::span<const Section> record) {
  Store(id, record, /*append=*/true);
}

void Shelf::Store(const std::string& id, std::span<const Section> record, bool append) {
  const Index before = BytesOf(id);
  const Index after = (append ? before : 0) + RecordSize(record);
  Resize(id, after);
  try {
    if (!folder_) {
      SharedBytes copy = CopyToMemory(record);
      const absl::MutexLock lock(mutex_);
      std::vector<SharedBytes>& records = items_.Put(id, after);
      if (!append) records.clear();
      records.push_back(std::move(copy));
    } else if (append) {
      folder_->WriteAt(id, before, record);
    } else {
      folder_->Write(id, record);
    }
  } catch (...) {
    const absl::MutexLock lock(mutex_);
    items_.Put(id, before);
    if (before == 0) Erase(id);
    throw;
  }
}

// Evicts nothing unless that makes enough room.
void Shelf::Resize(const std::string& id, Index bytes) {
  const absl::MutexLock lock(mutex_);
  Capacity needed{items_.size() + 1, items_.bytes() + bytes};
  if (const auto* old = items_.Peek(id)) needed = {needed.items - 1, needed.bytes - old->bytes};
  const Index most_items =
      std::max(capacity_.items, items_.Peek(id) != nullptr ? items_.size() : 0);
  const auto fits = [&] { return needed.items <= most_items && needed.bytes <= capacity_.bytes; };
  std::vector<std::string> evicted;
  for (const auto& item : items_) {
    if (fits()) break;
    if (in_use_(item.key) || promised_(item.key)) continue;
    evicted.push_back(item.key);
    needed = {needed.items - 1, needed.bytes - item.bytes};
  }
  if (!fits() && (needed.bytes > capacity_.bytes || !promised_(id))) {
    Fail(Reason::kLimitExceeded, "the signals in use would be ", needed.items, " items and ",
         std::ceil(static_cast<double>(needed.bytes) / (1 << 20)), " MiB, above the limits of ",
         capacity_.items, " and ", capacity_.bytes >> 20,
         " MiB; use fewer columns, or raise --max-snapshots or --max-signals-size",
         folder_ ? "" : ", or give the server a --state-dir or more memory");
  }
  for (const std::string& other : evicted) {
    Log(LogLevel::kInfo, "signals_evicted", {{"id", other}});
    Erase(other);
  }
  items_.Put(id, bytes);
}

void Shelf::Remove(const std::string& id) {
  const absl::MutexLock lock(mutex_);
  Erase(id);
}

void Shelf::RemoveIdleContaining(std::string_view text) {
  const absl::MutexLock lock(mutex_);
  const auto idle = [&](const auto& item) {
    return item.key.find(text) != std::string::npos && !in_use_(item.key);
  };
  for (const auto& item : items_.TakeAll(idle)) {
    if (folder_) folder_->Discard(item.key);
  }
}

void Shelf::Erase(const std::string& id) {
  if (items_.Take(id) && folder_) folder_->Discard(id);
}

}  // namespace varibatch::server
