#pragma once

#include <string_view>

namespace varibatch::server {

// Refuses the name of a `thing`, such as a dataset, that is empty, too long or not plain text.
void ValidateName(std::string_view thing, std::string_view name);

// Begins the names that each token has for itself. Their datasets expire when nobody uses them.
constexpr std::string_view kOwnPrefix = "~own/";

}  // namespace varibatch::server
