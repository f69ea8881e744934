#include "core/io/arrays/scipy_sparse.h"

#include <numeric>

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
  Integers(std::string_view name, OwnedArray array) : name_(name), array_(std::move(array)) {
    const ElementKind kind = array_.view.type.kind;
    if (kind != ElementKind::kSigned && kind != ElementKind::kUnsigned) FailDamagedSparse(name_);
  }

  Index size() const { return ElementCount(array_.view); }
  bool fortran_order() const { return array_.view.fortran_order; }

  // Refuses a position outside the array, and a value outside [0, most].
  Index At(Index i, Index most) const {
    if (i >= size()) FailDamagedSparse(name_);
    const long double value = NumberAt(array_.view.type, array_.view.data.data(), i);
    if (value < 0 || value > static_cast<long double>(most)) FailDamagedSparse(name_);
    return static_cast<Index>(value);
  }

 private:
  std::string_view name_;
  OwnedArray array_;
};

// for_each_entry(visit) calls visit(entry, row, column) for each entry, the same way twice.
template <typename ForEachEntry>
void SortIntoRows(const ArrayView& data, const ForEachEntry& for_each_entry, SparseMatrix& matrix) {
  for_each_entry([&](Index, Index row, Index) { ++matrix.starts[row + 1]; });
  std::partial_sum(matrix.starts.begin(), matrix.starts.end(), matrix.starts.begin());
  Buffer<Index> next = Buffer<Index>::CopyOf(matrix.starts);
  for_each_entry([&](Index entry, Index row, Index column) {
    const Index at = next[row]++;
    matrix.entry_columns[at] = static_cast<int32_t>(column);
    CopyAsFloats(data.type, &data.data[entry * data.type.size], 1, &matrix.values[at]);
  });
}

// A line is a row of CSR or a column of CSC.
void ReadCompressed(const ArrayView& data, const Integers& starts, const Integers& places,
                    bool by_row, SparseMatrix& matrix) {
  const Index lines = by_row ? matrix.rows : matrix.columns;
  const Index last_place = (by_row ? matrix.columns : matrix.rows) - 1;
  const Index entries = ElementCount(data);
  if (starts.size() != lines + 1 || starts.At(0, entries) != 0) FailDamagedSparse("indptr");
  const auto for_each_entry = [&](const auto& visit) {
    for (Index line = 0, entry = 0; line < lines; ++line) {
      const Index end = starts.At(line + 1, entries);
      if (end < entry) FailDamagedSparse("indptr");
      for (; entry < end; ++entry) {
        const Index place = places.At(entry, last_place);
        visit(entry, by_row ? line : place, by_row ? place : line);
      }
    }
  };
  SortIntoRows(data, for_each_entry, matrix);
}

// Entry i's column is number `offset + i` of `columns`.
void ReadCoordinates(const ArrayView& data, const Integers& rows, const Integers& columns,
                     Index offset, SparseMatrix& matrix) {
  const Index entries = ElementCount(data);
  if (columns.size() != offset + entries || columns.fortran_order()) FailDamagedSparse("data");
  const auto for_each_entry = [&](const auto& visit) {
    for (Index i = 0; i < entries; ++i) {
      visit(i, rows.At(i, matrix.rows - 1), columns.At(offset + i, matrix.columns - 1));
    }
  };
  SortIntoRows(data, for_each_entry, matrix);
}

bool Has(std::span<const std::string> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

bool IsScipySparse(std::span<const std::string> names) {
  return Has(names, "shape") && Has(names, "data") &&
         (Has(names, "format") || Has(names, "indptr"));
}

SparseMatrix ReadScipySparse(std::span<const std::string> names,
                             const std::function<OwnedArray(Index)>& open) {
  const auto array = [&](std::string_view name) {
    if (!Has(names, name)) FailDamagedSparse(name);
    return open(std::ranges::find(names, name) - names.begin());
  };
  const auto integers = [&](std::string_view name) { return Integers(name, array(name)); };

  OwnedArray format_array = array("format");
  if (ElementCount(format_array.view) != 1) FailDamagedSparse("format");
  format_array.view.shape = {1};
  const std::string format = ToLabels(format_array.view).names[0];
  const Integers shape = integers("shape");
  if (shape.size() != 2 || (format != "csr" && format != "csc" && format != "coo")) {
    Fail(Reason::kInvalidData, "is a sparse array of ", Counted(shape.size(), "dimension"),
         " in the format ", Quoted(format), "; save a matrix, converted by its tocsr()");
  }
  const OwnedArray data = array("data");
  if (IsText(data.view.type)) FailDamagedSparse("data");
  const Index entries = ElementCount(data.view);
  SparseMatrix matrix =
      SparseMatrix::Allocate(shape.At(0, INT64_MAX), shape.At(1, INT64_MAX), entries);
  if (format != "coo") {
    ReadCompressed(data.view, integers("indptr"), integers("indices"), format == "csr", matrix);
  } else if (Has(names, "coords")) {
    const Integers coordinates = integers("coords");
    ReadCoordinates(data.view, coordinates, coordinates, entries, matrix);
  } else {
    ReadCoordinates(data.view, integers("row"), integers("col"), 0, matrix);
  }
  matrix.Canonicalize();
  return matrix;
}

}  // namespace varibatch::io
