#include "server/signals/report.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/plan/schedule.h"
#include "server/signals/form_sections.h"

namespace varibatch::server {
namespace {

Report Blank(Index dataset_rows, SignalForm form, std::span<const Index> rows,
             std::span<const Index> steps) {
  for (const Index row : rows) RequireRange("a reported row", row, 0, dataset_rows - 1);
  for (const Index step : steps) RequireRange("a reported step", step, 0, kStepLimit - 1);
  return {form, Buffer<Index>::CopyOf(rows), Buffer<Index>::CopyOf(steps),
          Buffer<std::byte>(std::ssize(rows), form.RowBytes())};
}

}  // namespace

Report Report::From(Index dataset_rows, SignalForm form, std::span<const Index> rows,
                    std::span<const Index> steps, std::span<const float> values) {
  const Index width = form.RowBytes();
  const Index columns = form.columns;
  const Index count = std::ssize(rows);
  if (std::ssize(steps) != count || std::ssize(values) != count * columns) {
    Fail(Reason::kInvalidRequest, "the report has ", count, " rows, ", steps.size(), " steps and ",
         values.size(), " values; give one step and ", columns, " values for each row");
  }
  Report report = Blank(dataset_rows, form, rows, steps);
  for (Index i = 0; i < count; ++i) {
    form.Keep(rows[i], values.subspan(i * columns, columns),
              report.kept.Slice(i * width, (i + 1) * width));
  }
  return report;
}

Report Report::FromKept(Index dataset_rows, SignalForm form, std::span<const Index> rows,
                        std::span<const Index> steps, std::span<const std::byte> kept) {
  if (steps.size() != rows.size() || kept.size() != rows.size() * form.RowBytes()) {
    Fail(Reason::kInvalidRequest, "the report has ", rows.size(), " rows, ", steps.size(),
         " steps and ", kept.size(), " kept bytes; send it as ReadSignals gave it");
  }
  Report report = Blank(dataset_rows, form, rows, steps);
  std::ranges::copy(kept, report.kept.data());
  const std::span gradients(reinterpret_cast<const float*>(report.kept.data()),
                            form.kind == SignalKind::kGradient ? kept.size() / sizeof(float) : 0);
  if (!std::ranges::all_of(gradients, [](float x) { return std::isfinite(x); })) {
    Fail(Reason::kInvalidData, "a kept signal is not finite; send it as ReadSignals gave it");
  }
  return report;
}

Report Report::Between(const Signals* base, const Signals& signals) {
  const Index width = signals.form.RowBytes();
  const auto signal = [&](const Signals& of, Index row) {
    return of.kept.Slice(row * width, (row + 1) * width);
  };
  const auto is_new = [&](Index row) {
    return signals.reported[row] != 0 &&
           (base == nullptr || base->reported[row] == 0 ||
            !std::ranges::equal(signal(*base, row), signal(signals, row)));
  };
  const Index count = std::ranges::count_if(std::views::iota(Index{0}, signals.rows()), is_new);
  Report report{signals.form, Buffer<Index>(count), Buffer<Index>(count),
                Buffer<std::byte>(count, width)};
  for (Index row = 0, i = 0; row < signals.rows(); ++row) {
    if (!is_new(row)) continue;
    report.rows[i] = row;
    std::ranges::copy(signal(signals, row), &report.kept[i++ * width]);
  }
  return report;
}

Report Report::Decode(const SectionFile& record, Index dataset_rows) {
  Report report{ReadForm(record), record.Values<Index>("rows"), record.Values<Index>("steps"),
                record.Values<std::byte>("values")};
  const Index count = report.rows.size();
  const auto exists = [&](Index row) { return row >= 0 && row < dataset_rows; };
  if (report.steps.size() != count || report.kept.size() != count * report.form.RowBytes() ||
      !std::ranges::all_of(report.rows, exists)) {
    Fail(Reason::kDatasetDamaged, "it is not a report on this dataset");
  }
  return report;
}

std::vector<Section> Report::Encode() const {
  return WithForm(form, {Section::Of<Index>("rows", rows), Section::Of<Index>("steps", steps),
                         Section::Of<std::byte>("values", kept)});
}

Report Report::Merge(std::span<const Report> reports, Index dataset_rows) {
  struct Latest {
    Index step;
    const std::byte* signal;
  };
  const SignalForm form = reports.front().form;
  const Index width = form.RowBytes();
  Buffer<Latest> latest(dataset_rows);
  Index count = 0;
  for (const Report& report : reports) {
    for (Index i = 0; i < report.rows.size(); ++i) {
      Latest& known = latest[report.rows[i]];
      if (known.signal == nullptr) ++count;
      if (known.signal == nullptr || report.steps[i] >= known.step) {
        known = {report.steps[i], &report.kept[i * width]};
      }
    }
  }
  Report merged{form, Buffer<Index>(count), Buffer<Index>(count), Buffer<std::byte>(count, width)};
  for (Index row = 0, i = 0; row < dataset_rows; ++row) {
    if (latest[row].signal == nullptr) continue;
    merged.rows[i] = row;
    merged.steps[i] = latest[row].step;
    std::copy_n(latest[row].signal, width, &merged.kept[i++ * width]);
  }
  return merged;
}

std::shared_ptr<const Signals> Report::LayOver(const Signals* base, Index dataset_rows) const {
  const Index width = form.RowBytes();
  Buffer<std::byte> all(dataset_rows, width);
  Buffer<uint8_t> reported(dataset_rows);
  if (base != nullptr) {
    std::ranges::copy(base->kept, all.data());
    std::ranges::copy(base->reported, reported.data());
  }
  for (Index i = 0; i < rows.size(); ++i) {
    std::copy_n(&kept[i * width], width, &all[rows[i] * width]);
    reported[rows[i]] = 1;
  }
  return Signals::Create(form, std::move(all), std::move(reported));
}

SignalsUpload::SignalsUpload(Index dataset_rows, Index rows, SignalForm form)
    : form_(form), rows_(rows) {
  if (rows != dataset_rows) {
    Fail(Reason::kInvalidData, "the signals have ", rows, " rows and the dataset has ",
         dataset_rows, "; give one signal for each row");
  }
  kept_ = Buffer<std::byte>(rows, form.RowBytes());
  row_.resize(form.columns);
}

void SignalsUpload::Add(std::string_view bytes) {
  const Index width = form_.RowBytes();
  const size_t row_size = row_.size() * sizeof(float);
  while (!bytes.empty()) {
    if (whole_rows_ == rows_) {
      Fail(Reason::kInvalidData, "the upload has more than the ", rows_,
           " rows that its header announced; send float32 values");
    }
    const size_t taken =
        bytes.copy(reinterpret_cast<char*>(row_.data()) + row_bytes_, row_size - row_bytes_);
    bytes.remove_prefix(taken);
    row_bytes_ = (row_bytes_ + taken) % row_size;
    if (row_bytes_ > 0) continue;
    form_.Keep(whole_rows_, row_, kept_.Slice(whole_rows_ * width, (whole_rows_ + 1) * width));
    ++whole_rows_;
  }
}

std::shared_ptr<const Signals> SignalsUpload::Finish() && {
  if (whole_rows_ < rows_) {
    Fail(Reason::kInvalidData, "the upload broke off after ", whole_rows_, " of ", rows_,
         " rows; nothing was stored, so send it again");
  }
  Buffer<uint8_t> reported(rows_);
  std::ranges::fill(reported, 1);
  return Signals::Create(form_, std::move(kept_), std::move(reported));
}

}  // namespace varibatch::server
