#pragma once

#include <string>
#include <vector>

#include "core/io/columns.h"
#include "core/io/text/records.h"

namespace varibatch::io {

// Where the table lies in a text file, and what its columns hold, as told from its first records.
struct Layout {
  char delimiter = ',';
  // From row 0 on.
  Passage body;
  // By column. Empty cells at the end of every record are not columns.
  std::vector<std::string> names;
  std::vector<ColumnKind> kinds;
  std::vector<std::string> left_out;
};

Layout FindLayout(std::string_view text, const ReadOptions& options);

// Whether there are `width` cells, or more that are empty.
template <typename Cell>
bool HasWidth(const std::vector<Cell>& cells, Index width) {
  return std::ssize(cells) >= width && std::all_of(cells.begin() + width, cells.end(),
                                                   [](const Cell& cell) { return cell.empty(); });
}

}  // namespace varibatch::io
