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

Shelf::Shelf(const fs::path& folder, Capacity capacity,
             std::function<bool(const std::string&)> in_use)
    : capacity_(capacity), in_use_(std::move(in_use)) {
  if (folder.empty()) return;
  for (const std::string& id : folder_.emplace(folder, ".vbsignals").Ids()) {
    Item& item = items_[id];
    item.last_use = fs::last_write_time(folder_->PathOf(id));
    for (const SectionFile& record : ReadRecords(folder_->PathOf(id), SIZE_MAX)) {
      item.bytes += record.record_size();
    }
  }
}

std::vector<SectionFile> Shelf::Read(const std::string& id, size_t most_records) {
  std::unique_lock lock(mutex_);
  const auto found = items_.find(id);
  if (found == items_.end()) return {};
  Item& item = found->second;
  const auto now = item.last_use = fs::file_time_type::clock::now();
  const Index bytes = item.bytes;
  if (!folder_) {
    const auto first = std::span(item.records).first(std::min(most_records, item.records.size()));
    return {first.begin(), first.end()};
  }
  lock.unlock();
  std::error_code ignored;
  fs::last_write_time(folder_->PathOf(id), now, ignored);
  return ReadRecords(folder_->PathOf(id), most_records, bytes);
}

Index Shelf::BytesOf(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  return items_.contains(id) ? items_.at(id).bytes : 0;
}

void Shelf::Replace(const std::string& id, std::span<const Section> record) {
  Store(id, record, /*append=*/false);
}

void Shelf::Append(const std::string& id, std::span<const Section> record) {
  Store(id, record, /*append=*/true);
}

void Shelf::Store(const std::string& id, std::span<const Section> record, bool append) {
  const Index before = BytesOf(id);
  Resize(id, (append ? before : 0) + RecordSize(record));
  try {
    if (!folder_) {
      SharedBytes copy = CopyToMemory(record);
      const std::scoped_lock lock(mutex_);
      if (!append) items_[id].records.clear();
      items_[id].records.push_back(std::move(copy));
    } else if (append) {
      folder_->WriteAt(id, before, record);
    } else {
      folder_->Write(id, record);
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    items_[id].bytes = before;
    if (before == 0) Erase(id);
    throw;
  }
}

// Evicts nothing unless that makes enough room.
void Shelf::Resize(const std::string& id, Index bytes) {
  const std::scoped_lock lock(mutex_);
  Capacity needed{1, bytes};
  for (const auto& [other, item] : items_) {
    if (other != id) needed = {needed.items + 1, needed.bytes + item.bytes};
  }
  const auto fits = [&] {
    return needed.items <= capacity_.items && needed.bytes <= capacity_.bytes;
  };
  std::multimap<fs::file_time_type, std::string> idle;
  for (auto it = items_.begin(); !fits() && it != items_.end(); ++it) {
    if (!in_use_(it->first)) idle.emplace(it->second.last_use, it->first);
  }
  auto kept = idle.begin();
  for (; !fits() && kept != idle.end(); ++kept) {
    needed = {needed.items - 1, needed.bytes - items_[kept->second].bytes};
  }
  if (!fits()) {
    Fail(Reason::kLimitExceeded, "the signals in use would be ", needed.items, " items and ",
         std::ceil(static_cast<double>(needed.bytes) / (1 << 20)), " MiB, above the limits of ",
         capacity_.items, " and ", capacity_.bytes >> 20,
         " MiB; use fewer columns, or raise --max-snapshots or --max-signals-size",
         folder_ ? "" : ", or give the server a --state-dir or more memory");
  }
  for (auto evicted = idle.begin(); evicted != kept; ++evicted) {
    Log(LogLevel::kInfo, "signals_evicted", {{"id", evicted->second}});
    Erase(evicted->second);
  }
  items_[id].bytes = bytes;
  items_[id].last_use = fs::file_time_type::clock::now();
}

void Shelf::Remove(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  Erase(id);
}

void Shelf::RemoveIdleContaining(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  for (auto it = items_.begin(); it != items_.end();) {
    const std::string id = it++->first;
    if (id.find(text) != std::string::npos && !in_use_(id)) Erase(id);
  }
}

void Shelf::Erase(const std::string& id) {
  if (items_.erase(id) > 0 && folder_) folder_->Discard(id);
}

}  // namespace varibatch::server
