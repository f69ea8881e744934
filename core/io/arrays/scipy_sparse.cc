#include "core/io/arrays/named_arrays.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

[[noreturn]] void FailDamagedSparse(std::string_view array) {
  Fail(Reason::kInvalidData, "is a damaged sparse matrix: its '", array,
       "' is missing or does not fit the rest; save it again with scipy.sparse.save_npz");
}

// Whole numbers as they lie in the file.
class Integers {
 public:
  Integers(std::string_view name, ArrayView array) : name_(name), array_(std::move(array)) {
    if (!IsIntegral(array_.type)) FailDamagedSparse(name_);
  }

  Index size() const { return ElementCount(array_); }
  bool fortran_order() const { return array_.fortran_order; }

  // Refuses a position outside the array, and a value outside [0, most].
  Index At(Index i, Index most) const {
    if (i >= size()) FailDamagedSparse(name_);
    const long double value = NumberAt(array_, i);
    if (value < 0 || value > static_cast<long double>(most)) FailDamagedSparse(name_);
    return static_cast<Index>(value);
  }

 private:
  std::string_view name_;
  ArrayView array_;
};

bool Has(std::span<const std::string> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

bool IsScipySparse(std::span<const std::string> names) {
  return Has(names, "shape") && Has(names, "data") &&
         (Has(names, "format") || Has(names, "indptr"));
}

void ReadScipySparse(std::span<const std::string> names, OpenArray open, Table& table) {
  const auto array = [&](std::string_view name) {
    if (!Has(names, name)) FailDamagedSparse(name);
    return open(std::ranges::find(names, name) - names.begin());
  };
  const auto integers = [&](std::string_view name) { return Integers(name, array(name)); };

  // As bytes or as UTF-32.
  std::string format(array("format").data.substr(0, 100));
  std::erase(format, '\0');
  const Integers shape = integers("shape");
  if (shape.size() != 2 || (format != "csr" && format != "csc" && format != "coo")) {
    Fail(Reason::kInvalidData, "is a sparse array of ", Counted(shape.size(), "dimension"),
         " in the format ", Quoted(format), "; save a matrix, converted by its tocsr()");
  }
  const ArrayView data = array("data");
  if (IsText(data.type)) FailDamagedSparse("data");
  const Index entries = ElementCount(data);
  const Index rows = shape.At(0, INT64_MAX);
  const Index columns = shape.At(1, INT64_MAX);
  SparseMatrix::CheckShape(rows, columns, entries);
  const Index first_row = table.sparse.Append(rows, columns);
  const auto add = [&](Index entry, Index row, Index column) {
    table.sparse.Add(first_row + row, column, static_cast<float>(NumberAt(data, entry)));
  };
  if (format == "coo") {
    // "coords" holds the rows, and then the columns.
    const Index offset = Has(names, "coords") ? entries : 0;
    const Integers downs = integers(Has(names, "coords") ? "coords" : "row");
    const Integers acrosses = Has(names, "coords") ? downs : integers("col");
    if (acrosses.size() != offset + entries || acrosses.fortran_order()) FailDamagedSparse("data");
    for (Index i = 0; i < entries; ++i)
      add(i, downs.At(i, rows - 1), acrosses.At(offset + i, columns - 1));
    return;
  }
  // A line is a row of CSR or a column of CSC.
  const bool by_row = format == "csr";
  const Integers starts = integers("indptr");
  const Integers places = integers("indices");
  const Index lines = by_row ? rows : columns;
  if (starts.size() != lines + 1 || starts.At(0, entries) != 0) FailDamagedSparse("indptr");
  for (Index line = 0, entry = 0; line < lines; ++line) {
    const Index end = starts.At(line + 1, entries);
    if (end < entry) FailDamagedSparse("indptr");
    for (; entry < end; ++entry) {
      const Index place = places.At(entry, (by_row ? columns : rows) - 1);
      add(entry, by_row ? line : place, by_row ? place : line);
    }
  }
}

}  // namespace varibatch::io
