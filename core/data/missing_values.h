#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/data/dataset.h"

namespace varibatch {

// "row 3 (counting from 0)", or the first few of several. Empty if none is `chosen`.
std::string ListRows(Index rows, absl::FunctionRef<bool(Index row)> chosen);

// Refuses the values that programs write for "no value": an empty text, "NA" and the like, and -1
// where no other value is negative. `what` begins the message. The Python client's _missing.py
// has the same rules.
void RefuseMissingValues(const Attribute& values, std::string_view what);

// Says which of those values the dataset's labels and attributes hold. Empty if there are none.
std::string MissingValuesKept(const Dataset& dataset);

}  // namespace varibatch
