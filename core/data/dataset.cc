#include "core/data/dataset.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/data/attribute_names.h"
#include "core/data/sparse_projection.h"
#include "core/data/unicode.h"

namespace varibatch {
namespace {

// In one pass, because a file larger than memory is read from the disk again for each.
std::string CheckAndHash(const Matrix& features) {
  constexpr Index kBlock = 16'384;
  std::vector<float> block;
  std::string hash;
  const Index size = features.rows * features.columns;
  for (Index first = 0; first < size; first += kBlock) {
    const Index count = std::min(kBlock, size - first);
    block.resize(count);
    features.Read(first, count, block.data());
    features.CheckFinite(first, block);
    // Adding zero turns -0 into 0: a sparse file cannot tell them apart, and neither does a kernel.
#pragma omp simd
    for (Index i = 0; i < count; ++i) block[i] += 0.0F;
    hash = HashText(hash.append(HashValues<float>(block)));
  }
  return hash;
}

void CheckAttributes(const Dataset& dataset) {
  std::vector<std::string_view> names;
  for (const Attribute& attribute : dataset.attributes) {
    if (attribute.rows() != dataset.rows()) {
      Fail(Reason::kInvalidData, "the attribute '", attribute.name, "' has ", attribute.rows(),
           " values for ", dataset.rows(), " rows; give one value for each row");
    }
    names.push_back(attribute.name);
  }
  CheckAttributeNames(std::move(names), !dataset.labels.empty());
}

std::string ContentId(const Dataset& dataset) {
  if (dataset.attributes.empty()) return dataset.labelled_id;
  std::string text = dataset.labelled_id;
  for (const Attribute& attribute : dataset.attributes) {
    absl::StrAppend(&text, "/", attribute.name.size(), ":", attribute.name, "=", attribute.id);
  }
  return HashText(text);
}

std::shared_ptr<Dataset> Complete(Dataset parts) {
  auto dataset = std::make_shared<Dataset>(std::move(parts));
  std::ranges::sort(dataset->attributes, {}, &Attribute::name);
  CheckAttributes(*dataset);
  dataset->content_id = ContentId(*dataset);
  if (!dataset->labels.empty()) {
    dataset->label_attribute =
        Attribute::OfLabels(std::string(Dataset::kLabelAttribute), dataset->labels);
  }
  return dataset;
}

std::shared_ptr<Dataset> Make(Matrix features, Labels labels, Index projected_from,
                              std::vector<Attribute> attributes) {
  const bool featureless = features.columns == 0 && features.rows > 0;
  if (!featureless) Matrix::CheckShape(features.rows, features.columns);
  if (!labels.empty() && labels.classes.size() != features.rows) {
    Fail(Reason::kInvalidData, "there are ", labels.classes.size(), " labels for ", features.rows,
         " rows; give one label for each row");
  }
  const std::string values = absl::StrCat(features.rows, "x", features.columns, "/", projected_from,
                                          "/", CheckAndHash(features));
  std::string labelled_id =
      HashText(absl::StrCat(values, "/", HashValues<int32_t>(labels.classes)));
  return Complete({std::move(features),
                   std::move(labels),
                   HashText(values),
                   std::move(labelled_id),
                   "",
                   projected_from,
                   {},
                   std::move(attributes)});
}

}  // namespace

std::shared_ptr<const Dataset> Dataset::Create(Matrix features, Labels labels, Index projected_from,
                                               std::vector<Attribute> attributes) {
  return Make(std::move(features), std::move(labels), projected_from, std::move(attributes));
}

std::shared_ptr<const Dataset> Dataset::Identified(Dataset parts) {
  return Complete(std::move(parts));
}

std::shared_ptr<const Dataset> Dataset::FromSparse(SparseMatrix matrix, Labels labels,
                                                   bool keep_sparse,
                                                   std::vector<Attribute> attributes) {
  if (IsModestWhenDense(matrix)) {
    return Create(matrix.ToDense(), std::move(labels), 0, std::move(attributes));
  }
  const std::shared_ptr<Dataset> dataset =
      Make(Project(matrix), std::move(labels), matrix.columns, std::move(attributes));
  if (keep_sparse) dataset->sparse = std::move(matrix);
  return dataset;
}

void Dataset::RequireFeatures() const {
  if (has_features()) return;
  Fail(Reason::kFeaturesRequired,
       "the dataset has no features, which every kernel, MMD, flat target and quadrature weight "
       "needs; upload it with features, or use herded_epochs, stratified or uniform without those");
}

const Attribute& Dataset::FindAttribute(std::string_view option, std::string_view name) const {
  if (name == kLabelAttribute && !labels.empty()) return label_attribute;
  std::vector<std::string_view> known;
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return attribute;
    known.push_back(attribute.name);
  }
  const auto respelled = std::ranges::find(known, Composed(name), Composed);
  if (respelled != known.end()) return attributes[respelled - known.begin()];
  if (!labels.empty()) known.push_back(kLabelAttribute);
  Fail(Reason::kInvalidRequest, option, " names '", name.substr(0, 200),
       "', which is not an attribute of the dataset; upload it with that attribute",
       known.empty() ? "" : ", or use one of: ", absl::StrJoin(known, ", "));
}

std::set<std::string> Dataset::Ids() const {
  std::set ids{features_id, labelled_id, content_id};
  for (const Attribute& attribute : attributes) ids.insert(attribute.id);
  return ids;
}

}  // namespace varibatch
