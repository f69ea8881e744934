#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/data/signals.h"
#include "server/state/section_file.h"

namespace varibatch::server {

// Some rows' signals, checked, at the width that is kept.
struct Report {
  // Throws unless there is a step and a finite signal for each of `rows`, and the rows exist.
  static Report From(Index dataset_rows, SignalForm form, std::span<const Index> rows,
                     std::span<const Index> steps, std::span<const float> values);
  // The same for signals as they are kept.
  static Report FromKept(Index dataset_rows, SignalForm form, std::span<const Index> rows,
                         std::span<const Index> steps, std::span<const std::byte> kept);
  // What must be laid over `base`, which may be null, to get `signals`.
  static Report Between(const Signals* base, const Signals& signals);
  // Throws kDatasetDamaged.
  static Report Decode(const SectionFile& record, Index dataset_rows);
  std::vector<Section> Encode() const;

  // For each row, the signal of its highest step, and among equals of the last report.
  // There must be a report, and all must have one form.
  static Report Merge(std::span<const Report> reports, Index dataset_rows);

  // A snapshot of these rows, and of the others from `base` if there is one.
  std::shared_ptr<const Signals> LayOver(const Signals* base, Index dataset_rows) const;

  SignalForm form;
  Buffer<Index> rows;
  Buffer<Index> steps;
  Buffer<std::byte> kept;
};

// Puts the chunks of a whole matrix of signals together, holding one row at its full width.
class SignalsUpload {
 public:
  SignalsUpload(Index dataset_rows, Index rows, SignalForm form);

  void Add(std::string_view bytes);
  std::shared_ptr<const Signals> Finish() &&;

 private:
  SignalForm form_;
  Index rows_;
  Buffer<std::byte> kept_;
  std::vector<float> row_;
  size_t row_bytes_ = 0;
  Index whole_rows_ = 0;
};

}  // namespace varibatch::server
