#include "core/io/read_dataset.h"

#include <array>
#include <map>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/data/sparse_projection.h"
#include "core/io/columns.h"
#include "core/io/formats.h"
#include "core/io/mapped_file.h"
#include "core/io/npy.h"
#include "core/io/shards.h"
#include "core/io/text/svmlight.h"
#include "core/io/wording.h"

namespace varibatch {
namespace {

using io::Blaming;
using io::Counted;
using io::Table;

void CheckNoFeatures(const ReadOptions& options) {
  if (!options.columns.empty() || options.standardize) {
    Fail(Reason::kInvalidRequest, "--no-features excludes ",
         options.standardize ? "--standardize" : "--columns", "; leave one of them out");
  }
  if (options.attributes.empty() && options.label_column.empty()) {
    Fail(Reason::kInvalidRequest, "--no-features leaves nothing to read from the file; give ",
         "--attributes, or a --label-column of the same file");
  }
}

Table ReadFeatures(const DatasetSource& source, std::vector<std::string>& shard_names) {
  io::Request request{source.options};
  if (!source.labels.empty()) request.options.label_column.clear();
  if (request.options.no_features) CheckNoFeatures(request.options);
  Table table = io::ReadPath(source.features, request, shard_names);
  if (table.rows() == 0) {
    Fail(Reason::kInvalidData, source.features.native(), ": has no rows; give at least one");
  }
  return table;
}

void ReadLabels(const DatasetSource& source, Table& table) {
  std::vector<std::string> shard_names;
  const io::Request request{{.label_column = source.options.label_column}, table.rows()};
  Table labels = io::ReadPath(source.labels, request, shard_names);
  if (labels.labels.classes.size() != table.rows()) {
    Fail(Reason::kInvalidData, source.labels.native(), ": has ", labels.labels.classes.size(),
         " labels for ", table.rows(), " rows; give one label for each row");
  }
  if (!table.labels.empty()) table.left_out.emplace_back("the features' own labels");
  for (const std::string& part : labels.left_out) {
    table.left_out.push_back(part + " of the labels");
  }
  table.labels = std::move(labels.labels);
  table.label_name = labels.label_name;
}

bool AreRealNames(const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [](const std::string& name) {
    return name.find_first_not_of("0123456789") != std::string::npos;
  });
}

void RequireLike(const ReadReport& report, const ReadReport& like) {
  if (report.columns != like.columns) {
    Fail(Reason::kInvalidData, "has ", Counted(report.columns, "column"),
         " and the training features have ", like.columns, "; give the same columns");
  }
  // One array may be called x_train and the other x_test.
  if (report.column_names.size() > 1 && AreRealNames(report.column_names) &&
      AreRealNames(like.column_names) && report.column_names != like.column_names) {
    Fail(Reason::kInvalidData, "has the columns (", io::QuotedList(report.column_names),
         ") and the training features have (", io::QuotedList(like.column_names),
         "); name those that they share with --columns");
  }
}

std::shared_ptr<const Dataset> ToDataset(const DatasetSource& source, Table& table,
                                         ReadReport& report) {
  if (table.shape_is_open) {
    report.first_svmlight_column =
        source.like == nullptr ? io::SettleSvmlightColumns(table)
                               : io::FitSvmlightColumns(table, source.like->first_svmlight_column,
                                                        source.like->columns);
  }
  const bool sparse = !table.sparse.empty();
  const bool standardize = source.options.standardize;
  report.columns = sparse ? table.sparse.columns : table.dense.columns();
  report.column_names = table.column_names;
  if (source.like != nullptr) RequireLike(report, *source.like);
  std::vector<Attribute> attributes;
  attributes.reserve(table.attributes.size());
  for (io::AttributeCollector& each : table.attributes) {
    attributes.push_back(std::move(each).Finish());
  }
  if (source.options.no_features) {
    const Index rows = attributes.empty() ? table.rows() : attributes[0].rows();
    return Dataset::Create({rows, 0, {}}, std::move(table.labels), 0, std::move(attributes));
  }
  if (sparse && !standardize) {
    return Dataset::FromSparse(std::move(table.sparse), std::move(table.labels), source.keep_sparse,
                               std::move(attributes));
  }
  if (sparse && !IsModestWhenDense(table.sparse)) {
    Fail(Reason::kInvalidData, "is too large to be made dense, as --standardize would; leave that ",
         "out, and scale the columns beforehand");
  }
  Matrix features =
      sparse ? table.sparse.ToDense() : std::move(table.dense).Join(source.copy || standardize);
  if (standardize) {
    features.CheckFinite();
    report.standardization =
        source.like == nullptr ? Standardization::Of(features) : source.like->standardization;
    report.standardization.Apply(features);
  }
  return Dataset::Create(std::move(features), std::move(table.labels), 0, std::move(attributes));
}

// A slip of the keyboard makes a class of its own.
std::string SimilarLabels(const Labels& labels) {
  std::map<std::string, std::string_view> by_plain_form;
  for (const std::string& name : labels.names | std::views::take(10'000)) {
    const std::string plain = absl::AsciiStrToLower(absl::StripSuffix(name, "."));
    const auto [other, added] = by_plain_form.try_emplace(plain, name);
    // Single letters, as in a set of handwriting, are meant to differ by case.
    if (added || plain.size() == 1) continue;
    return absl::StrCat(" (", io::Quoted(other->second), " and ", io::Quoted(name), " are two)");
  }
  return "";
}

std::string AttributesSummary(const Dataset& dataset) {
  constexpr std::array kTypeNames = {"whole numbers", "real numbers", "text"};
  std::array<std::vector<std::string>, kTypeNames.size()> by_type;
  for (const Attribute& attribute : dataset.attributes) {
    by_type.at(static_cast<size_t>(attribute.type)).push_back(attribute.name);
  }
  std::string text;
  for (size_t type = 0; type < by_type.size(); ++type) {
    if (by_type[type].empty()) continue;
    absl::StrAppend(&text, text.empty() ? "; attributes: " : ", ", io::QuotedList(by_type[type]),
                    " (", kTypeNames[type], ")");
  }
  return text;
}

std::string Summary(const DatasetSource& source, const Dataset& dataset, const Table& table,
                    const std::vector<std::string>& shard_names) {
  std::string text = absl::StrCat(
      Counted(dataset.rows(), "row"), ", ",
      dataset.has_features() ? Counted(dataset.source_columns(), "column") : "no features");
  if (!table.column_names.empty() &&
      table.column_names != io::PositionsAsNames(std::ssize(table.column_names))) {
    absl::StrAppend(&text, " (", io::QuotedList(table.column_names), ")");
  }
  if (source.options.standardize) text += ", standardised";
  if (dataset.projected_from > 0) {
    absl::StrAppend(&text, ", sparse, projected to ", dataset.columns(), " for sampling");
  }
  if (!shard_names.empty()) {
    absl::StrAppend(&text, ", from ", Counted(std::ssize(shard_names), "shard"), " (",
                    io::QuotedList(shard_names), ")");
  }
  absl::StrAppend(
      &text, "; ",
      dataset.labels.empty() ? "no labels" : Counted(dataset.labels.class_count(), "class"));
  if (!table.label_name.empty()) absl::StrAppend(&text, " in ", io::Quoted(table.label_name));
  text += SimilarLabels(dataset.labels) + AttributesSummary(dataset);
  constexpr size_t kMostParts = 20;
  const auto parts = std::span(table.left_out).first(std::min(table.left_out.size(), kMostParts));
  return absl::StrCat(text, "; left out: ", parts.empty() ? "nothing" : absl::StrJoin(parts, ", "),
                      table.left_out.size() > kMostParts ? ", ..." : "");
}

}  // namespace

std::shared_ptr<const Dataset> ReadDataset(const DatasetSource& source, ReadReport* report) {
  ReadReport unasked;
  if (report == nullptr) report = &unasked;
  std::vector<std::string> shard_names;
  Table table = ReadFeatures(source, shard_names);
  if (table.shape_is_open) io::SettleSvmlightLabels(table);
  if (!source.labels.empty()) ReadLabels(source, table);
  auto dataset =
      Blaming(source.features.native(), [&] { return ToDataset(source, table, *report); });
  report->summary = Summary(source, *dataset, table, shard_names);
  return dataset;
}

std::string NameOf(const std::filesystem::path& path) {
  const std::filesystem::path stem = path.has_filename() ? path.stem() : path.parent_path().stem();
  return io::IsDataExtension(io::ExtensionOf(stem)) ? stem.stem() : stem;
}

Buffer<double> ReadVector(const std::filesystem::path& path) {
  return Blaming(path.native(), [&] { return ToVector(ParseNpy(MapFile(path).bytes)); });
}

}  // namespace varibatch
