#include "core/data/dataset.h"

#include <vector>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/data/sparse_projection.h"

namespace varibatch {
namespace {

// Adding zero turns -0 into 0: a sparse file cannot tell them apart, and neither does a kernel.
std::string HashFeatures(const Buffer<float>& values) {
  constexpr Index kBlock = 16'384;
  std::vector<float> block;
  std::string hash;
  for (Index first = 0; first < values.size(); first += kBlock) {
    const auto part = values.Slice(first, std::min(first + kBlock, values.size()));
    block.assign(part.begin(), part.end());
#pragma omp simd
    for (size_t i = 0; i < part.size(); ++i) block[i] += 0.0F;
    hash = HashText(hash.append(HashValues<float>(block)));
  }
  return hash;
}

std::shared_ptr<Dataset> Make(Matrix features, Labels labels, Index projected_from) {
  Matrix::CheckShape(features.rows, features.columns);
  if (!labels.empty() && labels.classes.size() != features.rows) {
    Fail(Reason::kInvalidData, "there are ", labels.classes.size(), " labels for ", features.rows,
         " rows; give one label for each row");
  }
  features.CheckFinite();
  const std::string values = absl::StrCat(features.rows, "x", features.columns, "/", projected_from,
                                          "/", HashFeatures(features.values));
  const std::string labelled_id =
      HashText(absl::StrCat(values, "/", HashValues<int32_t>(labels.classes)));
  return std::make_shared<Dataset>(Dataset{std::move(features), std::move(labels), HashText(values),
                                           labelled_id, labelled_id, projected_from});
}

}  // namespace

std::shared_ptr<const Dataset> Dataset::Create(Matrix features, Labels labels,
                                               Index projected_from) {
  return Make(std::move(features), std::move(labels), projected_from);
}

std::shared_ptr<const Dataset> Dataset::FromSparse(SparseMatrix matrix, Labels labels,
                                                   bool keep_sparse) {
  if (IsModestWhenDense(matrix)) return Create(matrix.ToDense(), std::move(labels));
  const std::shared_ptr<Dataset> dataset = Make(Project(matrix), std::move(labels), matrix.columns);
  if (keep_sparse) dataset->sparse = std::move(matrix);
  return dataset;
}

}  // namespace varibatch
