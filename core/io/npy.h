#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/array.h"

namespace varibatch {

// Reads NumPy's .npy format, versions 1 to 3. The view refers to `file`. Nothing is allocated for
// the shape that the header claims, which must match the bytes that follow it.
ArrayView ParseNpy(std::string_view file, std::shared_ptr<void> owner = nullptr);

// The bytes that precede a C-order array's data. `descr` is a NumPy type code such as "<f4".
std::string NpyHeader(std::string_view descr, const std::vector<Index>& shape);

// Writes a C-order array. T is float, double or int64_t.
template <typename T>
void WriteNpy(const std::filesystem::path& path, std::span<const T> values,
              const std::vector<Index>& shape);

}  // namespace varibatch
