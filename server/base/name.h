#pragma once

#include <string_view>

namespace varibatch::server {

// Refuses the name of a `thing`, such as a dataset, that is empty, too long or not plain text.
void ValidateName(std::string_view thing, std::string_view name);

}  // namespace varibatch::server
