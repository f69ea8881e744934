#pragma once

#include <cstdint>

#include "core/data/matrix.h"

namespace varibatch {

// Compressed sparse rows: row i is the entries from starts[i] up to starts[i + 1].
struct SparseMatrix {
  static constexpr Index kMostColumns = Index{1} << 26;
  // A row costs memory even if it is empty, so a few entries may not claim endless rows.
  static constexpr Index kRowsWithoutEntries = 100'000;
  static constexpr Index kMostRowsPerEntry = 100;

  static void CheckShape(Index rows, Index columns, Index entries);
  // Checks the shape and makes room. The caller fills all three arrays, then calls Canonicalize.
  static SparseMatrix Allocate(Index rows, Index columns, Index entries);

  // Refuses entries that are outside the shape or not finite. Then sorts each row by column, adds
  // up repeated columns and drops zeros, so that equal matrices are stored alike.
  void Canonicalize();

  Matrix ToDense() const;

  bool empty() const { return rows == 0; }
  Index entries() const { return empty() ? 0 : starts[rows]; }

  Index rows = 0;
  Index columns = 0;
  Buffer<Index> starts;
  Buffer<int32_t> entry_columns;
  Buffer<float> values;
};

}  // namespace varibatch
