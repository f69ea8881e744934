#include "server/state/dataset_files.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/base/hash.h"
#include "server/monitoring/log.h"
#include "server/state/dataset_sections.h"

namespace varibatch::server {
namespace {

bool Holds(const DurableFolder& folder, const std::string& id,
           std::span<const Section> sections) try {
  return folder.Read(id).Holds(sections);
} catch (const Error&) {
  return false;
}

}  // namespace

DatasetFiles::DatasetFiles(const std::filesystem::path& state_directory)
    : contents_(state_directory / "datasets", ".vbdata"),
      names_(state_directory / "names", ".vbname") {}

void DatasetFiles::ReadNames() {
  for (const std::string& id : names_.Ids()) {
    try {
      const SectionFile file = names_.Read(id);
      const std::string_view name = file.Bytes("name");
      const std::string_view storage_id = file.Bytes("storage_id");
      if (HashText(name) != id || !std::ranges::all_of(storage_id, absl::ascii_isxdigit)) {
        Fail(Reason::kDatasetDamaged, "it is not the record that its file name says");
      }
      storage_ids_.emplace(name, storage_id);
    } catch (const Error& error) {
      lost_names_.insert(id);
      Log(LogLevel::kError, "dataset_name_damaged",
          {{"file", names_.PathOf(id).native()}, {"message", error.what()}});
    }
  }
}

DatasetFiles::Stored DatasetFiles::ReadContent(const std::string& storage_id) const {
  Stored stored;
  try {
    stored.dataset = DatasetSections::Decode(contents_.Read(storage_id));
  } catch (const Error& error) {
    // Too little memory is no fault of the file's.
    if (error.reason() == Reason::kMemoryExhausted) throw;
    stored.damage =
        absl::StrCat(contents_.PathOf(storage_id).filename().native(), ": ", error.what());
  }
  return stored;
}

std::vector<DatasetFiles::Stored> DatasetFiles::Restore() {
  ReadNames();
  std::map<std::string, Stored> by_content;
  std::vector<Stored> all;
  for (const auto& [name, storage_id] : storage_ids_) {
    if (!by_content.contains(storage_id)) by_content[storage_id] = ReadContent(storage_id);
    all.emplace_back(by_content[storage_id]).name = name;
  }
  // Any of them may be what a damaged name pointed to, and someone may yet want it back.
  if (!lost_names_.empty()) return all;
  for (const std::string& storage_id : contents_.Ids()) {
    if (!by_content.contains(storage_id)) contents_.Discard(storage_id);
  }
  return all;
}

void DatasetFiles::Save(const std::string& name, const Dataset& dataset) {
  const std::string storage_id = StorageId(dataset);
  const DatasetSections content(dataset);
  if (!Holds(contents_, storage_id, content.sections())) {
    contents_.Write(storage_id, content.sections());
  }
  const std::array<Section, 2> record = {{{"name", name}, {"storage_id", storage_id}}};
  const std::string id = HashText(name);
  try {
    names_.Write(id, record);
  } catch (const Error&) {
    // If only the last sync failed, the name already points to the new content.
    if (!Holds(names_, id, record)) DiscardIfUnnamed(storage_id);
    throw;
  }
  lost_names_.erase(id);
  const std::string replaced = std::exchange(storage_ids_[name], storage_id);
  if (!replaced.empty()) DiscardIfUnnamed(replaced);
}

void DatasetFiles::Remove(const std::string& name) {
  if (!storage_ids_.contains(name)) return;
  names_.Remove(HashText(name));
  DiscardIfUnnamed(storage_ids_.extract(name).mapped());
}

void DatasetFiles::DiscardIfUnnamed(const std::string& storage_id) const {
  if (std::ranges::count(std::views::values(storage_ids_), storage_id) == 0) {
    contents_.Discard(storage_id);
  }
}

}  // namespace varibatch::server
