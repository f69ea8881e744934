#pragma once

#include <string_view>
#include <vector>

namespace varibatch {

// Refuses names that one dataset cannot have together, which is known before any value is.
void CheckAttributeNames(std::vector<std::string_view> names, bool has_labels);

}  // namespace varibatch
