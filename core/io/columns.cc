#include "core/io/columns.h"

#include <fnmatch.h>

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/data/attribute_names.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

using Names = std::span<const std::string>;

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
    found = Where(count, [&](Index i) { return absl::EqualsIgnoreCase(names[i], selector); });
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

Index ChooseLabel(Names names, const std::function<ColumnKind(Index)>& kind_of,
                  const std::string& selector) {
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
  switch (kind) {
    case ColumnKind::kText:
      return "text";
    case ColumnKind::kEmpty:
      return "empty";
    case ColumnKind::kRowIndex:
      return "a row index";
    case ColumnKind::kOther:
      return "not numbers";
    default:
      return "beside a column of vectors";
  }
}

// Sets the reason for each column that is not yet settled and is no feature.
std::vector<Index> ChooseByKind(Names names, const std::function<ColumnKind(Index)>& kind_of,
                                std::vector<std::string_view>& reasons) {
  const auto of_kind = [&](ColumnKind kind) {
    return Where(std::ssize(names),
                 [&](Index i) { return reasons[i].empty() && kind_of(i) == kind; });
  };
  const std::vector<Index> vectors = of_kind(ColumnKind::kVectors);
  if (vectors.size() > 1) {
    Fail(Reason::kInvalidData, "has several columns or arrays of vectors (",
         QuotedList(NamesOf(names, vectors)), "); name the features with --columns");
  }
  const ColumnKind wanted = vectors.empty() ? ColumnKind::kNumbers : ColumnKind::kVectors;
  for (Index i = 0; i < std::ssize(names); ++i) {
    if (reasons[i].empty() && kind_of(i) != wanted) reasons[i] = WhyLeftOut(kind_of(i));
  }
  return of_kind(wanted);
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

}  // namespace

Choice ChooseColumns(Names names, const std::function<ColumnKind(Index)>& kind_of,
                     const Request& request, Table& table) {
  const ReadOptions& options = request.options;
  Choice choice;
  // Why each column is no feature.
  std::vector<std::string_view> reasons(names.size());
  if (request.labels_for || !options.label_column.empty()) {
    choice.label = ChooseLabel(names, kind_of, options.label_column);
    table.label_name = names[*choice.label];
    reasons[*choice.label] = "the labels";
  }
  if (request.labels_for) return choice;

  for (const std::string& selector : options.drop_columns) {
    for (const Index i : Select(names, selector, "--drop-columns")) reasons[i] = "dropped";
  }
  choice.attributes = ChooseAttributes(names, options.attributes, reasons);
  const std::vector<std::string> attribute_names = NamesOf(names, choice.attributes);
  CheckAttributeNames({attribute_names.begin(), attribute_names.end()}, choice.label.has_value());
  for (const Index i : choice.attributes) {
    table.attributes.emplace_back(names[i]);
    if (options.columns.empty()) reasons[i] = "an attribute";
  }
  choice.features = options.columns.empty() && !options.no_features
                        ? ChooseByKind(names, kind_of, reasons)
                        : ChooseByName(names, options.columns, reasons);
  if (choice.features.empty() && !options.no_features) {
    Fail(Reason::kInvalidData, "has no column of numbers to use among ", QuotedList(names),
         "; features must be numbers, such as embeddings of the text",
         options.attributes.empty() ? "" : ". For attributes alone, give --no-features");
  }
  table.column_names = NamesOf(names, choice.features);
  std::map<std::string_view, std::vector<std::string>> by_reason;
  for (Index i = 0; i < std::ssize(names); ++i) {
    if (choice.label == i || std::ranges::binary_search(choice.attributes, i)) continue;
    if (!reasons[i].empty()) by_reason[reasons[i]].push_back(names[i]);
  }
  for (const auto& [reason, columns] : by_reason) {
    table.left_out.push_back(absl::StrCat(columns.size() == 1 ? "column " : "columns ",
                                          QuotedList(columns), " (", reason, ")"));
  }
  return choice;
}

std::vector<std::string> PositionsAsNames(Index count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (Index i = 0; i < count; ++i) names.push_back(absl::StrCat(i));
  return names;
}

bool IsRowIndexName(std::string_view name) {
  return name == "Unnamed: 0" || name.starts_with("Unnamed: 0.") ||
         name.starts_with("__index_level_");
}

}  // namespace varibatch::io
