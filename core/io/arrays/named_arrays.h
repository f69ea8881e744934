#pragma once

#include "absl/functional/function_ref.h"
#include "core/io/array.h"
#include "core/io/table.h"

namespace varibatch::io {

// Called at most once for each array, and not for those that the options rule out.
using OpenArray = absl::FunctionRef<ArrayView(Index)>;

// A file that is one array. The columns of a matrix can be chosen by position.
void ReadLoneArray(const ArrayView& array, Table& table);

// A file of several arrays, which are its columns.
void ReadNamedArrays(std::span<const std::string> names, OpenArray open, Table& table);

// The arrays that scipy.sparse.save_npz writes for a CSR, CSC or COO matrix.
bool IsScipySparse(std::span<const std::string> names);
void ReadScipySparse(std::span<const std::string> names, OpenArray open, Table& table);

}  // namespace varibatch::io
