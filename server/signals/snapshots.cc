#include "server/signals/snapshots.h"

#include "server/monitoring/log.h"
#include "server/signals/form_sections.h"

namespace varibatch::server {

void FailSignalsNotFound(std::string_view id) {
  Fail(Reason::kSignalsNotFound, "this server has no signals '", id.substr(0, 64),
       "' for this dataset; upload them again or go on without them. They may have been evicted "
       "(see --max-snapshots), or lost in a restart without --state-dir");
}

void Snapshots::Put(const Dataset& dataset, const Signals& signals) {
  const std::string key = KeyOf(dataset, signals.id);
  const auto open = open_.Get(key);
  const absl::MutexLock lock(open->mutex);
  const std::vector<Section> record =
      WithForm(signals.form, {Section::Of<std::byte>("values", signals.kept),
                              Section::Of<uint8_t>("reported", signals.reported)});
  const std::vector<SectionFile> stored = shelf_.Read(key);
  if (stored.empty() || !stored.front().Holds(record)) shelf_.Replace(key, record);
}

std::shared_ptr<const Signals> Snapshots::Decode(const SectionFile& record, Index dataset_rows) {
  const SignalForm form = ReadForm(record);
  Buffer<std::byte> kept = record.Values<std::byte>("values");
  Buffer<uint8_t> reported = record.Values<uint8_t>("reported");
  if (reported.size() != dataset_rows || kept.size() != dataset_rows * form.RowBytes()) {
    Fail(Reason::kDatasetDamaged, "it is not a snapshot for this dataset");
  }
  return Signals::Create(form, std::move(kept), std::move(reported));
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

std::optional<SignalForm> Snapshots::FormOf(const Dataset& dataset, const std::string& id) try {
  const std::vector<SectionFile> stored = shelf_.Read(KeyOf(dataset, id));
  if (stored.empty()) return std::nullopt;
  return ReadForm(stored.front());
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace varibatch::server
