#include "core/data/dataset.h"

#include "core/base/error.h"
#include "core/base/hash.h"

namespace varibatch {

std::shared_ptr<const Dataset> Dataset::Create(Matrix features, Labels labels) {
  Matrix::CheckShape(features.rows, features.columns);
  if (!labels.empty() && labels.classes.size() != features.rows) {
    Fail(Reason::kInvalidData, "there are ", labels.classes.size(), " labels for ", features.rows,
         " rows; give one label for each row");
  }
  features.CheckFinite();
  std::string content_id = HashText(absl::StrCat(features.rows, "x", features.columns, "/",
                                                 HashValues<float>(features.values), "/",
                                                 HashValues<int32_t>(labels.classes)));
  return std::make_shared<const Dataset>(
      Dataset{std::move(features), std::move(labels), std::move(content_id)});
}

}  // namespace varibatch
