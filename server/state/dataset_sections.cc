#include "server/state/dataset_sections.h"

#include "core/base/hash.h"
#include "server/state/attribute_sections.h"

namespace varibatch::server {
namespace {

Matrix DecodeFeatures(const SectionFile& file) {
  const Buffer<Index> shape = file.Values<Index>("shape");
  Buffer<float> values = file.Values<float>("features");
  if (shape.size() == 2 && shape[1] == 0 && values.empty()) return {shape[0], 0, {}};
  if (shape.size() != 2 || shape[1] < 1 || values.size() % shape[1] != 0 ||
      values.size() / shape[1] != shape[0]) {
    Fail(Reason::kDatasetDamaged, "its features do not have its shape");
  }
  return {shape[0], shape[1], std::move(values)};
}

Labels DecodeLabels(const SectionFile& file) {
  const Buffer<int32_t> classes = file.Values<int32_t>("classes");
  if (classes.empty()) return {};
  std::string_view rest = file.Bytes("class_names");
  std::vector<std::string> names;
  for (const Index size : file.Values<Index>("class_name_sizes")) {
    if (size < 0 || size > std::ssize(rest)) {
      Fail(Reason::kDatasetDamaged, "its class names are cut short");
    }
    names.emplace_back(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  return Labels::From(std::vector<int64_t>(classes.begin(), classes.end()), names);
}

Index DecodeProjectedFrom(const SectionFile& file) {
  if (!file.Has("projected_from")) return 0;
  const Buffer<Index> columns = file.Values<Index>("projected_from");
  if (columns.size() != 1 || columns[0] < 1) {
    Fail(Reason::kDatasetDamaged, "its projection has no number of columns");
  }
  return columns[0];
}

}  // namespace

DatasetSections::DatasetSections(const Dataset& dataset)
    : shape_{dataset.rows(), dataset.columns()}, projected_from_(dataset.projected_from) {
  for (const std::string& name : dataset.labels.names) {
    name_sizes_.push_back(std::ssize(name));
    names_ += name;
  }
  sections_ = {Section::Of<Index>("shape", shape_),
               Section::Of<float>("features", dataset.features.values),
               Section::Of<int32_t>("classes", dataset.labels.classes),
               Section::Of<Index>("class_name_sizes", name_sizes_),
               {"class_names", names_}};
  if (projected_from_ > 0) {
    sections_.push_back(Section::Of<Index>("projected_from", {&projected_from_, 1}));
  }
  if (!dataset.has_features()) sections_[0].version = kSecondVersion;
  AddAttributeSections(dataset.attributes, sections_);
}

std::shared_ptr<const Dataset> DatasetSections::Decode(const SectionFile& file) {
  auto dataset = Dataset::Create(DecodeFeatures(file), DecodeLabels(file),
                                 DecodeProjectedFrom(file), DecodeAttributes(file));
  if (!dataset->has_features() && dataset->labels.empty() && dataset->attributes.empty()) {
    Fail(Reason::kDatasetDamaged, "it has no features, labels or attributes");
  }
  return dataset;
}

std::shared_ptr<const Dataset> DatasetSections::DecodeBeside(Matrix features,
                                                             const SectionFile& file) {
  return Dataset::Identified({.features = std::move(features),
                              .labels = DecodeLabels(file),
                              .features_id = std::string(file.Bytes("features_id")),
                              .labelled_id = std::string(file.Bytes("labelled_id")),
                              .content_id = "",
                              .projected_from = DecodeProjectedFrom(file),
                              .attributes = DecodeAttributes(file)});
}

std::string StorageId(const Dataset& dataset) {
  std::string text = dataset.content_id;
  for (const std::string& name : dataset.labels.names) {
    absl::StrAppend(&text, "/", name.size(), ":", name);
  }
  return HashText(text);
}

}  // namespace varibatch::server
