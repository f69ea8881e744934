#include "server/signals/snapshots.h"

#include <array>

#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

// Only a key that the shelf already has, or one made from our own hash, ever becomes a path.
std::string KeyOf(const Dataset& dataset, const std::string& id) {
  return absl::StrCat(dataset.content_id, "-", id);
}

}  // namespace

void FailSignalsNotFound(std::string_view id) {
  Fail(Reason::kSignalsNotFound, "this server has no signals '", id.substr(0, 64),
       "' for this dataset; upload them again or go on without them. They may have been evicted "
       "(see --max-snapshots), or lost in a restart without --state-dir");
}

void Snapshots::Put(const Dataset& dataset, const Signals& signals) {
  const std::string key = KeyOf(dataset, signals.id);
  const auto open = open_.Get(key);
  const absl::MutexLock lock(open->mutex);
  const std::array record = {Section::Of<Index>("columns", {&signals.columns, 1}),
                             Section::Of<float>("values", signals.kept.values),
                             Section::Of<uint8_t>("reported", signals.reported)};
  const std::vector<SectionFile> stored = shelf_.Read(key);
  if (stored.empty() || !stored.front().Holds(record)) shelf_.Replace(key, record);
}

std::shared_ptr<const Signals> Snapshots::Decode(const SectionFile& record, Index dataset_rows) {
  const auto columns = record.Value<Index>("columns");
  Matrix kept{dataset_rows, Signals::KeptWidth(columns), record.Values<float>("values")};
  Buffer<uint8_t> reported = record.Values<uint8_t>("reported");
  if (reported.size() != dataset_rows || kept.values.size() != kept.rows * kept.columns) {
    Fail(Reason::kDatasetDamaged, "it is not a snapshot for this dataset");
  }
  return Signals::Create(columns, std::move(kept), std::move(reported));
}

std::shared_ptr<const Signals> Snapshots::Find(const Dataset& dataset, const std::string& id) {
  if (id.empty()) return nullptr;
  const std::string key = KeyOf(dataset, id);
  const auto open = open_.Get(key);
  const absl::MutexLock lock(open->mutex);
  const std::vector<SectionFile> stored = shelf_.Read(key);
  try {
    if (!open->signals && !stored.empty()) open->signals = Decode(stored.front(), dataset.rows());
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "signals_damaged", {{"id", key}, {"message", error.what()}});
    shelf_.Remove(key);
  }
  if (!open->signals || open->signals->id != id) FailSignalsNotFound(id);
  return {open, open->signals.get()};
}

Index Snapshots::ColumnsOf(const Dataset& dataset, const std::string& id) try {
  const std::vector<SectionFile> stored = shelf_.Read(KeyOf(dataset, id));
  return stored.empty() ? 0 : stored.front().Value<Index>("columns");
} catch (const Error&) {
  return 0;
}

}  // namespace varibatch::server
