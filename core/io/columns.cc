#include "core/io/columns.h"

#include <fnmatch.h>

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/data/attribute_names.h"
#include "core/data/unicode.h"
#include "core/io/non_features.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

using Names = std::span<const std::string>;
using Kinds = absl::FunctionRef<ColumnKind(Index)>;

template <typename Matches>
std::vector<Index> Where(Index count, const Matches& matches) {
  std::vector<Index> found;
  for (Index i = 0; i < count; ++i) {
    if (matches(i)) found.push_back(i);
  }
  return found;
}

// "3", "-1", "2:10", "2:" or ":-1", with Python's meanings.
std::vector<Index> AtPositions(Index count, std::string_view selector) {
  const std::vector<std::string_view> ends = absl::StrSplit(selector, ':');
  const auto parse = [count](std::string_view text, Index& position) {
    if (text.empty()) return true;
    if (!absl::SimpleAtoi(text, &position)) return false;
    if (position < 0) position += count;
    return true;
  };
  Index first = 0;
  Index last = count;
  if (selector.empty() || ends.size() > 2 || !parse(ends.front(), first) ||
      !parse(ends.back(), last)) {
    return {};
  }
  return Where(count,
               [&](Index i) { return ends.size() == 1 ? i == first : first <= i && i < last; });
}

std::vector<Index> Select(Names names, const std::string& selector, std::string_view flag) {
  const Index count = std::ssize(names);
  std::vector<Index> found = Where(count, [&](Index i) { return names[i] == selector; });
  if (found.empty()) {
    const std::string composed = Composed(selector);
    found =
        Where(count, [&](Index i) { return absl::EqualsIgnoreCase(Composed(names[i]), composed); });
  }
  if (found.empty()) found = AtPositions(count, selector);
  if (found.empty()) {
    found =
        Where(count, [&](Index i) { return fnmatch(selector.c_str(), names[i].c_str(), 0) == 0; });
  }
  if (found.empty()) {
    Fail(Reason::kInvalidData, "has no column ", Quoted(selector), "; give ", flag, " one of ",
         QuotedList(names));
  }
  return found;
}

std::vector<std::string> NamesOf(Names names, const std::vector<Index>& columns) {
  std::vector<std::string> chosen;
  chosen.reserve(columns.size());
  for (const Index column : columns) chosen.push_back(names[column]);
  return chosen;
}

Index ChooseLabel(Names names, Kinds kind_of, const std::string& selector) {
  const std::vector<Index> found =
      selector.empty()
          ? Where(std::ssize(names), [&](Index i) { return kind_of(i) != ColumnKind::kRowIndex; })
          : Select(names, selector, "--label-column");
  if (found.size() != 1) {
    Fail(Reason::kInvalidData, "has ", found.size(), " columns that could be the labels (",
         QuotedList(NamesOf(names, found)), "); give --label-column the name or position of one");
  }
  return found[0];
}

std::string_view WhyLeftOut(ColumnKind kind) {
  if (kind == ColumnKind::kText) return "text";
  if (kind == ColumnKind::kEmpty) return "empty";
  if (kind == ColumnKind::kRowIndex) return "a row index";
  return kind == ColumnKind::kNumbers ? "beside a column of vectors" : "not numbers";
}

// Sets the reason for each column that is not yet settled and is no feature.
std::vector<Index> ChooseByKind(Names names, Kinds kind_of, std::vector<std::string_view>& reasons,
                                Table& table) {
  // Beside an "x", a "y" is a coordinate.
  const bool has_x = std::ranges::count(names, "x") + std::ranges::count(names, "X") > 0;
  std::vector<Index> numbers;
  std::vector<Index> vectors;
  std::vector<Index> unreadable;
  bool features_unreadable = false;
  for (Index i = 0; i < std::ssize(names); ++i) {
    if (!reasons[i].empty()) continue;
    const ColumnKind kind = kind_of(i);
    reasons[i] = WhyLeftOut(kind);
    if (kind == ColumnKind::kVectors || kind == ColumnKind::kTextVectors) {
      vectors.push_back(i);
    } else if (IsLabelName(names[i]) || (!has_x && absl::EqualsIgnoreCase(names[i], "y"))) {
      if (kind == ColumnKind::kNumbers) reasons[i] = "labels, by the name; see --label-column";
    } else if (kind == ColumnKind::kNumbers) {
      numbers.push_back(i);
    } else if (IsFeaturesName(names[i])) {
      // As text, "features" are more likely their names.
      if (kind == ColumnKind::kText && absl::EndsWithIgnoreCase(names[i], "features")) continue;
      unreadable.push_back(i);
      features_unreadable = true;
    } else if (kind == ColumnKind::kUnreadable && !IsIdName(names[i])) {
      unreadable.push_back(i);
    }
  }
  // Text that merely looks like vectors is no rival to real ones that are called the features.
  const auto is_text = [&](Index i) { return kind_of(i) == ColumnKind::kTextVectors; };
  if (std::ranges::any_of(vectors,
                          [&](Index i) { return IsFeaturesName(names[i]) && !is_text(i); })) {
    std::erase_if(vectors, [&](Index i) { return !IsFeaturesName(names[i]) && is_text(i); });
  }
  const std::string sole = vectors.size() == 1 ? names[vectors[0]] : "";
  const auto refuse = [&](std::string_view cause, const std::vector<Index>& columns) {
    Fail(Reason::kInvalidData, cause, " (", QuotedList(NamesOf(names, columns)),
         "); name the features with --columns");
  };
  if (vectors.size() > 1) refuse("has several columns or arrays of vectors", vectors);
  if (IsIdName(sole) || IsLabelName(sole)) refuse("has no vectors but ids or labels", vectors);
  if (!unreadable.empty() && (vectors.empty() || (features_unreadable && !IsFeaturesName(sole)))) {
    refuse("could hold its features in a form that is not read as numbers", unreadable);
  }
  table.numbers_unasked = vectors.empty() && (names.size() > 1 || IsIdName(names[0]));
  if (!vectors.empty() && is_text(vectors[0]) && !IsFeaturesName(sole)) {
    table.numbers_passed_over = std::ssize(numbers);
  }
  for (const Index i : vectors.empty() ? numbers : vectors) reasons[i] = {};
  return vectors.empty() ? numbers : vectors;
}

std::vector<Index> ChooseByName(Names names, Names selectors,
                                std::vector<std::string_view>& reasons) {
  std::vector<Index> features;
  std::vector<bool> chosen(names.size());
  for (const std::string& selector : selectors) {
    for (const Index i : Select(names, selector, "--columns")) {
      if (reasons[i].empty() && !chosen[i]) features.push_back(i);
      chosen[i] = true;
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (reasons[i].empty() && !chosen[i]) reasons[i] = "not chosen";
  }
  return features;
}

// A selector of several columns passes over those that are settled.
std::vector<Index> ChooseAttributes(Names names, Names selectors,
                                    const std::vector<std::string_view>& reasons) {
  std::vector<bool> chosen(names.size());
  for (const std::string& selector : selectors) {
    const std::vector<Index> found = Select(names, selector, "--attributes");
    for (const Index i : found) chosen[i] = chosen[i] || found.size() == 1 || reasons[i].empty();
  }
  return Where(std::ssize(names), [&](Index i) -> bool { return chosen[i]; });
}

void RequireSameNames(std::string_view what, Names names, Names before) {
  if (std::ranges::equal(names, before)) return;
  Fail(Reason::kInvalidData, "has the ", what, " (", QuotedList(names), ") and the shards before ",
       "it have (", QuotedList(before), "); name those that they share with --", what);
}

// Begins the table, or holds a shard to those before it.
void RecordChoice(Names names, const Choice& choice, Names attributes, Table& table) {
  if (table.rows() == 0) {
    table.column_names = NamesOf(names, choice.features);
    table.attributes.clear();
    for (const std::string& name : attributes) table.attributes.emplace_back(name);
  }
  std::vector<std::string> before(table.attributes.size());
  std::ranges::transform(table.attributes, before.begin(), &ValueCollector::name);
  RequireSameNames("columns", NamesOf(names, choice.features), table.column_names);
  RequireSameNames("attributes", attributes, before);
}

}  // namespace

Choice ChooseColumns(Names names, Kinds kind_of, Table& table) {
  const ReadOptions& options = table.options;
  if (names.empty()) Fail(Reason::kInvalidData, "holds no columns or arrays; save the data again");
  Choice choice;
  // Why each column is no feature.
  std::vector<std::string_view> reasons(names.size());
  if (table.labels_for || !options.label_column.empty()) {
    const Index label = ChooseLabel(names, kind_of, options.label_column);
    choice.values.emplace_back(label, &table.labels);
    table.label_name = names[label];
    reasons[label] = "the labels";
  }
  if (table.labels_for) return choice;

  for (const std::string& selector : options.drop_columns) {
    for (const Index i : Select(names, selector, "--drop-columns")) reasons[i] = "dropped";
  }
  const std::vector<Index> attributes = ChooseAttributes(names, options.attributes, reasons);
  const std::vector<std::string> attribute_names = NamesOf(names, attributes);
  CheckAttributeNames({attribute_names.begin(), attribute_names.end()}, !choice.values.empty());
  for (const Index i : attributes)
    reasons[i] = options.columns.empty() ? "an attribute" : reasons[i];
  choice.features = options.columns.empty() && !options.no_features
                        ? ChooseByKind(names, kind_of, reasons, table)
                        : ChooseByName(names, options.columns, reasons);
  if (choice.features.empty() && !options.no_features) {
    Fail(Reason::kInvalidData, "has no column of numbers to use among ", QuotedList(names),
         "; add features, such as embeddings of the text, or name them with --columns",
         options.attributes.empty() ? "" : ". For attributes alone, give --no-features");
  }
  RecordChoice(names, choice, attribute_names, table);
  for (size_t i = 0; i < attributes.size(); ++i) {
    choice.values.emplace_back(attributes[i], &table.attributes[i]);
  }
  for (const auto& [column, values] : choice.values) reasons[column] = {};
  std::map<std::string_view, std::vector<std::string>> by_reason;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!reasons[i].empty()) by_reason[reasons[i]].push_back(names[i]);
  }
  for (const auto& [reason, columns] : by_reason)
    table.left_out.push_back(ColumnsLeftOut(columns, reason));
  return choice;
}

std::vector<std::string> PositionsAsNames(Index count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (Index i = 0; i < count; ++i) names.push_back(absl::StrCat(i));
  return names;
}

}  // namespace varibatch::io
