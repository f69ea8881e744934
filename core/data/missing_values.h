#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/data/dataset.h"

namespace varibatch {

// "row 3 (counting from 0)", or the first few of several. Empty if none is `chosen`.
std::string ListRows(Index rows, absl::FunctionRef<bool(Index row)> chosen);

// Refuses the values that programs write for "no value": an empty text, "NA" and the like, and -1
// where no other value is negative. `what` begins the message, and `option` would keep them.
void RefuseMissingValues(const Attribute& values, std::string_view what, std::string_view option);
// In the labels and in every attribute.
void RefuseMissingValues(const Dataset& dataset, std::string_view option);

// Says which of those values the dataset's labels and attributes hold. Empty if there are none.
std::string MissingValuesKept(const Dataset& dataset);

}  // namespace varibatch
