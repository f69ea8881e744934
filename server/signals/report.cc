#include "server/signals/report.h"

#include <algorithm>

#include "core/plan/plan.h"

namespace varibatch::server {

Report Report::From(Index dataset_rows, Index columns, std::span<const Index> rows,
                    std::span<const Index> steps, std::span<const float> values) {
  const Index width = Signals::KeptWidth(columns);
  const Index count = std::ssize(rows);
  if (std::ssize(steps) != count || std::ssize(values) != count * columns) {
    Fail(Reason::kInvalidRequest, "the report has ", count, " rows, ", steps.size(), " steps and ",
         values.size(), " values; give one step and ", columns, " values for each row");
  }
  Report report{columns, Buffer<Index>::CopyOf(rows), Buffer<Index>::CopyOf(steps),
                Buffer<float>(count, width)};
  for (Index i = 0; i < count; ++i) {
    RequireRange("a reported row", rows[i], 0, dataset_rows - 1);
    RequireRange("a reported step", steps[i], 0, Plan::kStepLimit - 1);
    Signals::Keep(rows[i], values.subspan(i * columns, columns),
                  report.kept.Slice(i * width, (i + 1) * width));
  }
  return report;
}

Report Report::Decode(const SectionFile& record, Index dataset_rows) {
  Report report{record.Value<Index>("columns"), record.Values<Index>("rows"),
                record.Values<Index>("steps"), record.Values<float>("values")};
  const Index count = report.rows.size();
  const auto exists = [&](Index row) { return row >= 0 && row < dataset_rows; };
  if (report.columns < 1 || report.columns > Signals::kMostColumns ||
      report.steps.size() != count ||
      report.kept.size() != count * Signals::KeptWidth(report.columns) ||
      !std::ranges::all_of(report.rows, exists)) {
    Fail(Reason::kDatasetDamaged, "it is not a report on this dataset");
  }
  return report;
}

std::vector<Section> Report::Encode() const {
  return {Section::Of<Index>("columns", {&columns, 1}), Section::Of<Index>("rows", rows),
          Section::Of<Index>("steps", steps), Section::Of<float>("values", kept)};
}

Report Report::Merge(std::span<const Report> reports, Index dataset_rows) {
  struct Latest {
    Index step;
    const float* signal;
  };
  const Index columns = reports.front().columns;
  const Index width = Signals::KeptWidth(columns);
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
  Report merged{columns, Buffer<Index>(count), Buffer<Index>(count), Buffer<float>(count, width)};
  for (Index row = 0, i = 0; row < dataset_rows; ++row) {
    if (latest[row].signal == nullptr) continue;
    merged.rows[i] = row;
    merged.steps[i] = latest[row].step;
    std::copy_n(latest[row].signal, width, &merged.kept[i++ * width]);
  }
  return merged;
}

std::shared_ptr<const Signals> Report::LayOver(const Signals* base, Index dataset_rows) const {
  Matrix all = Matrix::Zeros(dataset_rows, Signals::KeptWidth(columns));
  Buffer<uint8_t> reported(dataset_rows);
  if (base != nullptr) {
    std::ranges::copy(base->kept.values, all.values.data());
    std::ranges::copy(base->reported, reported.data());
  }
  for (Index i = 0; i < rows.size(); ++i) {
    std::copy_n(&kept[i * all.columns], all.columns, all.Row(rows[i]).data());
    reported[rows[i]] = 1;
  }
  return Signals::Create(columns, std::move(all), std::move(reported));
}

SignalsUpload::SignalsUpload(Index dataset_rows, Index rows, Index columns) {
  if (rows != dataset_rows) {
    Fail(Reason::kInvalidData, "the signals have ", rows, " rows and the dataset has ",
         dataset_rows, "; give one signal for each row");
  }
  kept_ = Matrix::Zeros(rows, Signals::KeptWidth(columns));
  row_.resize(columns);
}

void SignalsUpload::Add(std::string_view bytes) {
  const size_t row_size = row_.size() * sizeof(float);
  while (!bytes.empty()) {
    if (whole_rows_ == kept_.rows) {
      Fail(Reason::kInvalidData, "the upload has more than the ", kept_.rows,
           " rows that its header announced; send float32 values");
    }
    const size_t taken =
        bytes.copy(reinterpret_cast<char*>(row_.data()) + row_bytes_, row_size - row_bytes_);
    bytes.remove_prefix(taken);
    row_bytes_ = (row_bytes_ + taken) % row_size;
    if (row_bytes_ > 0) continue;
    Signals::Keep(whole_rows_, row_, kept_.Row(whole_rows_));
    ++whole_rows_;
  }
}

std::shared_ptr<const Signals> SignalsUpload::Finish() && {
  if (whole_rows_ < kept_.rows) {
    Fail(Reason::kInvalidData, "the upload broke off after ", whole_rows_, " of ", kept_.rows,
         " rows; nothing was stored, so send it again");
  }
  Buffer<uint8_t> reported(kept_.rows);
  std::ranges::fill(reported, 1);
  return Signals::Create(std::ssize(row_), std::move(kept_), std::move(reported));
}

}  // namespace varibatch::server
