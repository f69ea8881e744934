#include "core/data/attribute_names.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/data/dataset.h"

namespace varibatch {

void CheckAttributeNames(std::vector<std::string_view> names, bool has_labels) {
  if (names.size() > Dataset::kMostAttributes) {
    Fail(Reason::kLimitExceeded, "there are ", names.size(), " attributes, above the limit of ",
         Dataset::kMostAttributes, "; leave some out");
  }
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    Fail(Reason::kInvalidData, "two attributes are named '", *twice, "'; rename one");
  }
  if (has_labels && std::ranges::binary_search(names, Dataset::kLabelAttribute)) {
    Fail(Reason::kInvalidData, "the labels already go by the name '", Dataset::kLabelAttribute,
         "'; give the attribute another, or leave it out");
  }
}

}  // namespace varibatch
