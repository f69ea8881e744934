#include "server/signals/feedback.h"

#include <array>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "core/base/hash.h"
#include "server/base/name.h"
#include "server/monitoring/log.h"
#include "server/monitoring/stopwatch.h"
#include "server/signals/form_sections.h"

namespace varibatch::server {
namespace {

constexpr double kLongestTimeout = 86'400;
constexpr absl::Duration kCheckEvery = absl::Milliseconds(50);

std::string KeyOf(const Round& round) {
  ValidateName("job", round.job);
  RequireRange("epoch", round.epoch, 0, std::numeric_limits<Index>::max());
  // A job's name holds no line break, so the parts cannot run together.
  return absl::StrCat(
      round.dataset->content_id, "-",
      HashText(absl::StrCat(round.job, "\n", round.epoch, "\n", round.base_signals)));
}

std::string JobOf(const Round& round) { return absl::StrCat(round.dataset->content_id, round.job); }

// Beyond this a round's reports are merged. It takes repeats, or very small reports, to get there.
Index MostBytes(Index rows, SignalForm form) {
  return (Index{16} << 10) + 2 * rows * (16 + form.RowBytes());
}

void LogDamage(const Round& round, const Error& error) {
  Log(LogLevel::kWarning, "signals_damaged",
      {{"job", round.job}, {"epoch", round.epoch}, {"message", error.what()}});
}

}  // namespace

void Feedback::KeepAlive(const Round& round, const std::string& key,
                         std::optional<SignalForm> form) {
  const std::string job = JobOf(round);
  // That bound also covers the two snapshots that a job needs at a seal.
  jobs_.Hear(job, form ? MostBytes(round.dataset->rows(), *form) : 0);
  jobs_.ReleaseBefore(job, round.epoch - 1);
  jobs_.Hold(job, round.epoch, key);
  jobs_.Hold(job, round.epoch, Snapshots::KeyOf(*round.dataset, round.base_signals));
}

Feedback::Status Feedback::StatusOf(const Round& round, const std::string& key) {
  const std::vector<SectionFile> first = shelf_.Read(key, 1);
  if (first.empty()) return {};
  const SectionFile& record = first.front();
  try {
    if (!record.Has("signals")) return {std::nullopt, ReadForm(record)};
    const Seal seal{std::string(record.Bytes("signals")), record.Value<Index>("reported_rows"),
                    record.Value<uint8_t>("timed_out") != 0,
                    record.Has("lost_rows") ? record.Value<Index>("lost_rows") : 0};
    // An outcome whose snapshot is gone is of use to nobody, so the round may be held again.
    if (seal.signals.empty() || snapshots_.FormOf(*round.dataset, seal.signals)) {
      return {seal};
    }
  } catch (const Error& error) {
    LogDamage(round, error);
  }
  shelf_.Remove(key);
  return {};
}

std::optional<SignalForm> Feedback::BaseForm(const Round& round) {
  if (round.base_signals.empty()) return std::nullopt;
  const std::optional<SignalForm> form = snapshots_.FormOf(*round.dataset, round.base_signals);
  if (!form) FailSignalsNotFound(round.base_signals);
  return form;
}

bool Feedback::Add(const Round& round, Report report) {
  const std::string key = KeyOf(round);
  const auto open = open_.Get(key);
  const absl::MutexLock lock(open->mutex);
  const Status status = StatusOf(round, key);
  if (status.seal) return false;
  for (const std::optional<SignalForm> form : {BaseForm(round), status.form}) {
    if (!form) continue;
    if (report.form.Continues(*form)) {
      report.form = *form;
      continue;
    }
    Fail(Reason::kInvalidData, "the report has ", report.form.Describe(),
         " and this job's signals have ", form->Describe(),
         "; keep the width and the kind, or start a new job with no base_signals");
  }
  if (report.rows.empty()) return true;
  KeepAlive(round, key, report.form);
  if (!status.form) {
    shelf_.Replace(key, report.Encode());
    return true;
  }
  if (shelf_.BytesOf(key) > MostBytes(round.dataset->rows(), report.form)) {
    const Merged merged = MergeReports(round, key, report.form);
    std::vector<Section> record = (merged.report ? *merged.report : report).Encode();
    record.push_back(Section::Of<Index>("received_rows", {&merged.received_rows, 1}));
    shelf_.Replace(key, record);
  }
  shelf_.Append(key, report.Encode());
  return true;
}

Feedback::Merged Feedback::MergeReports(const Round& round, const std::string& key,
                                        std::optional<SignalForm> form) {
  std::vector<Report> reports;
  Index received_rows = 0;
  for (const SectionFile& record : shelf_.Read(key)) {
    try {
      Report report = Report::Decode(record, round.dataset->rows());
      if (report.form != form) continue;
      received_rows +=
          record.Has("received_rows") ? record.Value<Index>("received_rows") : report.rows.size();
      reports.push_back(std::move(report));
    } catch (const Error& error) {
      LogDamage(round, error);
    }
  }
  if (reports.empty()) return {};
  return {Report::Merge(reports, round.dataset->rows()), received_rows};
}

Feedback::Added Feedback::Read(const Round& round) {
  const std::string key = KeyOf(round);
  const auto open = open_.Get(key);
  const absl::MutexLock lock(open->mutex);
  const Status status = StatusOf(round, key);
  if (!status.seal) return {MergeReports(round, key, status.form).report};
  const auto base = snapshots_.Find(*round.dataset, round.base_signals);
  const auto outcome = snapshots_.Find(*round.dataset, status.seal->signals);
  if (!outcome) return {std::nullopt, true};
  return {Report::Between(base.get(), *outcome), true};
}

Feedback::Added Feedback::ReadBase(const Round& round) {
  const auto base = snapshots_.Find(*round.dataset, round.base_signals);
  if (!base) return {std::nullopt, true};
  return {Report::Between(nullptr, *base), true};
}

Seal Feedback::AwaitSeal(const Round& round, Shard shard, Index accepted_rows,
                         double timeout_seconds, const std::function<void()>& check) {
  const std::string key = KeyOf(round);
  shard.Validate();
  RequireRange("timeout_seconds", timeout_seconds, 0, kLongestTimeout);
  RequireRange("accepted_rows", accepted_rows, 0, Index{1} << 40);
  const auto open = open_.Get(key);
  const absl::MutexLock lock(open->mutex);
  auto& ranks = open->waiting[shard.world_size];
  const auto own = ranks[shard.rank].insert(accepted_rows);
  const absl::Cleanup leave = [&] {
    ranks[shard.rank].erase(own);
    if (ranks[shard.rank].empty()) ranks.erase(shard.rank);
  };
  for (const Stopwatch waited;; open->sealed.WaitWithTimeout(&open->mutex, kCheckEvery)) {
    const Status status = StatusOf(round, key);
    if (status.seal) return *status.seal;
    BaseForm(round);
    check();
    if (status.form || !round.base_signals.empty()) KeepAlive(round, key, status.form);
    const bool complete = std::ssize(ranks) == shard.world_size;
    if (complete || waited.seconds() >= timeout_seconds) {
      open->sealed.SignalAll();
      Index accepted = 0;
      for (const auto& [rank, calls] : ranks) accepted += *calls.rbegin();
      return MakeSeal(round, key, status.form, accepted, /*timed_out=*/!complete);
    }
  }
}

Seal Feedback::MakeSeal(const Round& round, const std::string& key, std::optional<SignalForm> form,
                        Index accepted_rows, bool timed_out) {
  const Dataset& dataset = *round.dataset;
  const auto [merged, received_rows] = MergeReports(round, key, form);
  Seal seal{round.base_signals, 0, timed_out, std::max<Index>(0, accepted_rows - received_rows)};
  if (merged) {
    const auto base = snapshots_.Find(dataset, round.base_signals);
    const auto snapshot = merged->LayOver(base.get(), dataset.rows());
    jobs_.ReleaseBefore(JobOf(round), round.epoch);
    jobs_.Hold(JobOf(round), round.epoch, Snapshots::KeyOf(dataset, snapshot->id));
    snapshots_.Put(dataset, *snapshot);
    seal.signals = snapshot->id;
    seal.reported_rows = merged->rows.size();
  }
  const std::array<Section, 4> record = {
      {{"signals", seal.signals},
       Section::Of<Index>("reported_rows", {&seal.reported_rows, 1}),
       Section::Of<bool>("timed_out", {&timed_out, 1}),
       Section::Of<Index>("lost_rows", {&seal.lost_rows, 1})}};
  shelf_.Replace(key, record);
  if (merged) FreePast(round, key, seal.signals);
  Log(timed_out || seal.lost_rows > 0 ? LogLevel::kWarning : LogLevel::kInfo,
      timed_out ? "round_timed_out" : "round_sealed",
      {{"job", round.job},
       {"epoch", round.epoch},
       {"signals", seal.signals},
       {"reported_rows", seal.reported_rows},
       {"lost_rows", seal.lost_rows}});
  return seal;
}

void Feedback::FreePast(const Round& round, const std::string& key, const std::string& signals) {
  const auto [spent, expired] = jobs_.NoteOutcome(
      JobOf(round), {key, Snapshots::KeyOf(*round.dataset, signals), signals}, aging_.kept_rounds);
  if (spent && !jobs_.Need(spent->snapshot)) aging_.on_spent(spent->signals);
  if (!expired) return;
  shelf_.RemoveIdleContaining(expired->round);
  if (!expired->snapshot.empty() && !jobs_.Need(expired->snapshot))
    snapshots_.Forget(expired->snapshot);
}

}  // namespace varibatch::server
