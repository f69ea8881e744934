#include "core/io/read_dataset.h"

#include <array>
#include <map>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/data/missing_values.h"
#include "core/data/sparse_projection.h"
#include "core/io/columns.h"
#include "core/io/formats.h"
#include "core/io/non_features.h"
#include "core/io/npy.h"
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

Table ReadFeatures(const DatasetSource& source) {
  Table table{.options = source.options, .open = source.open};
  if (!source.labels.empty()) table.options.label_column.clear();
  if (table.options.no_features) CheckNoFeatures(table.options);
  io::ReadPath(source.features, table);
  if (table.rows() == 0) {
    Fail(Reason::kInvalidData, source.features.native(), ": has no rows; give at least one");
  }
  return table;
}

Labels ReadLabels(const DatasetSource& source, Table& table) {
  const bool apart = !source.labels.empty();
  if (apart) {
    Table file{{.label_column = source.options.label_column}, table.rows(), source.open};
    io::ReadPath(source.labels, file);
    if (file.labels.size() != table.rows()) {
      Fail(Reason::kInvalidData, source.labels.native(), ": has ", file.labels.size(),
           " labels for ", table.rows(), " rows; give one label for each row");
    }
    if (table.labels.size() > 0) table.left_out.emplace_back("the features' own labels");
    for (const std::string& part : file.left_out) table.left_out.push_back(part + " of the labels");
    table.labels = std::move(file.labels);
    table.label_name = file.label_name;
  }
  const std::string column =
      table.label_name.empty() ? "" : ": column " + io::Quoted(table.label_name);
  return Blaming((apart ? source.labels : source.features).native() + column, [&] {
    Labels labels = std::move(table.labels).ToLabels();
    // svmlight demands labels, so unlabelled data has a dummy on every line.
    if (table.svmlight && !apart && labels.class_count() == 1) {
      labels = {};
      table.left_out.emplace_back("the labels (all the same)");
    }
    if (!source.options.keep_missing)
      RefuseMissingValues(Attribute::OfLabels("", labels), "the label", "--keep-missing");
    return labels;
  });
}

// The dense features, without those that are none.
Matrix JoinFeatures(const DatasetSource& source, Table& table, bool labelled, ReadReport& report) {
  Matrix features = std::move(table.dense).Join(source.copy || source.options.standardize);
  if (!source.keep_halves) features = std::move(features).AsFloats();
  if (features.columns <= table.numbers_passed_over) {
    Fail(Reason::kInvalidData, "has ", Counted(table.numbers_passed_over, "column"),
         " of numbers beside the short vectors in ", io::Quoted(table.column_names[0]),
         "; name the features with --columns");
  }
  if (!table.numbers_unasked || features.columns != std::ssize(table.column_names)) return features;
  std::vector<Index> ids;
  if (source.like == nullptr) ids = io::FindIds(features, table, labelled);
  for (Index i = 0; source.like != nullptr && i < features.columns; ++i) {
    if (std::ranges::count(source.like->id_columns, table.column_names[i]) > 0) ids.push_back(i);
  }
  for (const Index i : ids) report.id_columns.push_back(table.column_names[i]);
  io::RemoveColumns(ids, features, table);
  return features;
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

std::shared_ptr<const Dataset> ToDataset(const DatasetSource& source, Table& table, Labels labels,
                                         ReadReport& report) {
  const Index rows = table.rows();
  std::vector<Attribute> attributes;
  for (io::ValueCollector& each : table.attributes) {
    const Attribute& attribute = attributes.emplace_back(std::move(each).ToAttribute());
    if (source.options.keep_missing) continue;
    RefuseMissingValues(attribute, "the attribute " + io::Quoted(attribute.name), "--keep-missing");
  }
  if (source.options.no_features) {
    return Dataset::Create({rows, 0, {}}, std::move(labels), 0, std::move(attributes));
  }
  if (table.svmlight) report.first_svmlight_column = io::SettleSvmlightColumns(table, source.like);
  SparseMatrix sparse;
  Matrix features;
  if (table.sparse.rows > 0) {
    sparse = std::move(table.sparse).Join(report.first_svmlight_column);
  } else {
    features = JoinFeatures(source, table, !labels.empty(), report);
  }
  report.columns = std::max(sparse.columns, features.columns);
  report.column_names = table.column_names;
  if (source.like != nullptr) RequireLike(report, *source.like);
  const bool standardize = source.options.standardize;
  if (!sparse.empty() && !standardize) {
    return Dataset::FromSparse(std::move(sparse), std::move(labels), source.keep_sparse,
                               std::move(attributes));
  }
  if (!sparse.empty() && !IsModestWhenDense(sparse)) {
    Fail(Reason::kInvalidData, "is too large to be made dense, as --standardize would; leave that ",
         "out, and scale the columns beforehand");
  }
  if (!sparse.empty()) features = sparse.ToDense();
  if (standardize) {
    features.CheckFinite();
    report.standardization =
        source.like == nullptr ? Standardization::Of(features) : source.like->standardization;
    report.standardization.Apply(features);
  }
  return Dataset::Create(std::move(features), std::move(labels), 0, std::move(attributes));
}

// A slip of the keyboard makes a class of its own.
std::string SimilarLabels(const Labels& labels) {
  std::map<std::string, std::string_view> by_plain_form;
  for (const std::string& name : labels.names | std::views::take(10'000)) {
    std::string plain = absl::AsciiStrToLower(absl::StripSuffix(name, "."));
    absl::StrReplaceAll({{"\u00a0", " "}}, &plain);
    absl::RemoveExtraAsciiWhitespace(&plain);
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

std::string Summary(const DatasetSource& source, const Dataset& dataset, const Table& table) {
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
  if (!table.shard_names.empty()) {
    absl::StrAppend(&text, ", from ", Counted(std::ssize(table.shard_names), "shard"), " (",
                    io::QuotedList(table.shard_names), ")");
  }
  absl::StrAppend(
      &text, "; ",
      dataset.labels.empty() ? "no labels" : Counted(dataset.labels.class_count(), "class"));
  if (!table.label_name.empty()) absl::StrAppend(&text, " in ", io::Quoted(table.label_name));
  text += SimilarLabels(dataset.labels) + AttributesSummary(dataset);
  constexpr size_t kMostParts = 20;
  std::vector<std::string> parts;
  for (const std::string& part : table.left_out) {
    if (parts.size() <= kMostParts && std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  if (parts.size() > kMostParts) parts.back() = "...";
  return absl::StrCat(text, "; left out: ", parts.empty() ? "nothing" : absl::StrJoin(parts, ", "));
}

}  // namespace

std::shared_ptr<const Dataset> ReadDataset(const DatasetSource& source, ReadReport* report) {
  ReadReport unasked;
  if (report == nullptr) report = &unasked;
  *report = {};
  Table table = ReadFeatures(source);
  Labels labels = ReadLabels(source, table);
  auto dataset = Blaming(source.features.native(),
                         [&] { return ToDataset(source, table, std::move(labels), *report); });
  report->summary = Summary(source, *dataset, table);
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
