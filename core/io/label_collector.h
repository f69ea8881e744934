#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/data/labels.h"

namespace varibatch::io {

// Gathers labels, one row at a time.
class LabelCollector {
 public:
  // Refuses an empty label, which is a missing one.
  void Add(std::string_view label);
  void Add(const Labels& labels);

  Index size() const { return std::ssize(codes_); }

  Labels Finish() const { return Labels::From(codes_, names_); }
  // For labels from a text file. If all are numbers, then "1", "+1" and "1.0" are one class, and
  // a fraction or an "NA" is refused.
  Labels FinishAsNumbersIfAllAre() const;

 private:
  int64_t CodeOf(std::string_view label);

  std::vector<int64_t> codes_;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, int64_t> code_of_;
};

}  // namespace varibatch::io
