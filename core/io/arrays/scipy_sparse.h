#pragma once

#include "core/io/arrays/named_arrays.h"

namespace varibatch::io {

// Whether an .npz file with these arrays was written by scipy.sparse.save_npz.
bool IsScipySparse(std::span<const std::string> names);

// Reads the CSR, CSC and COO formats.
SparseMatrix ReadScipySparse(std::span<const std::string> names,
                             const std::function<OwnedArray(Index)>& open);

}  // namespace varibatch::io
