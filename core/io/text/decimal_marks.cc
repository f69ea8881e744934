#include "core/io/text/decimal_marks.h"

#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {

DecimalMarks::DecimalMarks(std::string_view option, char delimiter) : delimiter_(delimiter) {
  if (option.empty()) return;
  if (option != "." && option != ",") {
    Fail(Reason::kInvalidRequest, "--decimal is ", Quoted(option), "; give '.' or ','");
  }
  mark_ = option[0];
  sure_ = true;
}

bool DecimalMarks::Learn(char mark, std::string_view cell, Index line) {
  if (mark_ == '\0') {
    mark_ = mark;
    example_ = absl::StrCat(Quoted(cell), " on line ", line);
  }
  if (mark != mark_) return false;
  // Those who write points between thousands write semicolons between cells.
  sure_ = !MayGroupThousands(cell) || (mark == '.' && delimiter_ != ';');
  return true;
}

std::string DecimalMarks::Conflict() const {
  return absl::StrCat("has another decimal mark than ", example_.empty() ? "--decimal" : example_,
                      "; write every number with one mark and no separator of thousands");
}

void DecimalMarks::Finish() const {
  if (mark_ == '\0' || sure_) return;
  const std::string mark(1, mark_);
  Fail(Reason::kInvalidData, "in ", example_, " the '", mark,
       "' could mark decimals or thousands; give --decimal '", mark,
       "' for decimals, or save the numbers with no separator of thousands");
}

}  // namespace varibatch::io
