#pragma once

#include <string>
#include <string_view>

namespace varibatch {

bool IsUtf8(std::string_view text);

// UTF-8 text in Unicode's normal form C, in which "é" is the same whether it was typed as one
// character or as "e" and an accent.
std::string Composed(std::string_view text);

}  // namespace varibatch
