#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/base/types.h"

// Vectors as programs print them: "[1, 2]", "[1. 2.]", "{1,2}", "tensor([1., 2.])", "1.5 2.5".
namespace varibatch::io {

// Whether the cell is meant as a vector. It may yet be damaged.
bool IsVectorText(std::string_view cell);

// Whether a cell that is no vector may hide one: in an object, as bytes or in base64.
bool MayEncodeVector(std::string_view cell);

// Appends the numbers of a vector, or a lone number. Nested vectors are flattened. An error's
// message continues a sentence about the cell.
void AppendVectorText(std::string_view cell, std::vector<float>& out);

// Refuses a vector that is not finite or not of `width`, which the first one sets. Likewise.
void CheckVector(std::span<const float> vector, Index& width);

}  // namespace varibatch::io
