#include "server/state/structure_files.h"

#include "core/base/hash.h"
#include "core/base/memory_budget.h"
#include "server/base/current_error.h"
#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

// A structure is worth keeping if building it took longer than a solid-state disk would to read it.
constexpr double kLeastSeconds = 0.05;
constexpr double kBytesPerSecond = 1e9;

// The sections before the parts: the key and the build.
constexpr size_t kLeadingSections = 2;

std::string PartName(size_t number) { return absl::StrCat("part", number); }

// A part counts against the memory limit just as a built one does. A copy gets huge pages, and so
// is quicker to read at random, but a very large one would take long to make.
Buffer<std::byte> Counted(Buffer<std::byte> mapped) {
  if (mapped.size() < Index{1} << 28) return Buffer<std::byte>::CopyOf(mapped);
  const auto held = std::make_shared<std::pair<std::shared_ptr<void>, Buffer<std::byte>>>(
      ReserveMemory(mapped.size()), std::move(mapped));
  return {held, held->second.data(), held->second.size()};
}

void LogDamage(const fs::path& path, const Error& error) {
  Log(LogLevel::kWarning, "structure_damaged",
      {{"file", path.native()}, {"message", absl::StrCat(error.what(), "; it will be rebuilt")}});
}

}  // namespace

StructureFiles::StructureFiles(const fs::path& folder, Index capacity, std::string build_id)
    : folder_(folder, ".vbcache"), capacity_(capacity), build_id_(std::move(build_id)) {
  const absl::MutexLock lock(mutex_);
  for (const std::string& id : folder_.IdsByAge()) Adopt(id);
  MakeRoom(0);
}

void StructureFiles::Adopt(const std::string& id) {
  const fs::path path = folder_.PathOf(id);
  try {
    const SectionFile file = folder_.Read(id);
    if (file.Bytes("build") == build_id_ && HashText(file.Bytes("key")) == id) {
      entries_.Put(file.Bytes("key"), static_cast<Index>(fs::file_size(path)));
      return;
    }
  } catch (const Error& error) {
    LogDamage(path, error);
  }
  folder_.Discard(id);
}

StructureStore::OwnedParts StructureFiles::Load(const std::string& key) {
  const std::string id = HashText(key);
  {
    const absl::MutexLock lock(mutex_);
    if (entries_.Use(key) == nullptr) return {};
    folder_.Touch(id);
  }
  try {
    const SectionFile file = folder_.Read(id);
    if (file.Bytes("key") != key) Fail(Reason::kDatasetDamaged, "it holds another structure");
    OwnedParts parts;
    while (kLeadingSections + parts.size() < file.section_count()) {
      parts.push_back(Counted(file.Values<std::byte>(PartName(parts.size()))));
    }
    ++loads_;
    return parts;
  } catch (const Error& error) {
    if (error.reason() == Reason::kMemoryExhausted) throw;
    LogDamage(folder_.PathOf(id), error);
    Drop(key);
    return {};
  }
}

void StructureFiles::Save(const std::string& key, const Parts& parts, double build_seconds) try {
  std::vector<Section> sections = {{"key", key}, {"build", build_id_}};
  Index bytes = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    sections.push_back(Section::Of(PartName(i), parts[i]));
    bytes += std::ssize(parts[i]);
  }
  const double read_seconds = kLeastSeconds + static_cast<double>(bytes) / kBytesPerSecond;
  if (build_seconds < read_seconds || bytes > capacity_) return;
  {
    const absl::MutexLock lock(mutex_);
    MakeRoom(bytes);
    entries_.Put(key, bytes);
  }
  folder_.Write(HashText(key), sections);
} catch (...) {
  Drop(key);
  Log(LogLevel::kWarning, "structure_not_saved", {{"message", CurrentError().what()}});
}

void StructureFiles::Drop(const std::string& key) {
  const absl::MutexLock lock(mutex_);
  entries_.Take(key);
  folder_.Discard(HashText(key));
}

void StructureFiles::DropContaining(std::string_view text) {
  const absl::MutexLock lock(mutex_);
  const auto matches = [&](const auto& entry) { return entry.key.find(text) != std::string::npos; };
  for (const auto& entry : entries_.TakeAll(matches)) folder_.Discard(HashText(entry.key));
}

void StructureFiles::MakeRoom(Index bytes) {
  while (entries_.bytes() + bytes > capacity_)
    folder_.Discard(HashText(entries_.TakeOldest()->key));
}

}  // namespace varibatch::server
