#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/types.h"

namespace varibatch {

// What the flags of the same names set; docs/files.md describes each.
struct ReadOptions {
  // Each is a name, a pattern such as "pixel_*", a position or a range of them such as "2:10".
  // The arrays of an .npz or safetensors file are its columns.
  std::string label_column{};
  std::vector<std::string> columns{};
  std::vector<std::string> drop_columns{};
  bool standardize = false;

  // For features in a text file. Whatever is unset is detected.
  std::optional<bool> header{};
  std::optional<Index> skip_lines{};
  // One character, "tab" or "space".
  std::string delimiter{};
  // "." or ",".
  std::string decimal{};

  // Columns to keep as attributes, named as above.
  std::vector<std::string> attributes{};
  bool no_features = false;
  bool keep_missing = false;

  bool chooses_columns() const {
    return !label_column.empty() || !columns.empty() || !drop_columns.empty() ||
           !attributes.empty() || no_features;
  }
};

}  // namespace varibatch
