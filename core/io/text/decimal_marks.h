#pragma once

#include <string>
#include <string_view>

#include "core/base/types.h"

namespace varibatch::io {

// Cells are parsed with either decimal mark. This checks that the file as a whole uses one, and
// that it is not a separator of thousands.
class DecimalMarks {
 public:
  DecimalMarks(std::string_view option, char delimiter);

  // False if the cell's mark is not the file's.
  bool Admit(char mark, std::string_view cell, Index line) {
    return mark == '\0' || (mark == mark_ && sure_) || Learn(mark, cell, line);
  }

  // Why Admit refused, as the end of a sentence about the cell.
  std::string Conflict() const;

  // Refuses a file whose every mark could separate thousands.
  void Finish() const;

 private:
  bool Learn(char mark, std::string_view cell, Index line);

  char delimiter_;
  char mark_ = '\0';
  bool sure_ = false;
  // The first cell with a mark, and its line. Empty if the option set the mark.
  std::string example_;
};

}  // namespace varibatch::io
