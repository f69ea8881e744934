#include "core/io/non_features.h"

#include <re2/re2.h>

#include <cmath>
#include <ranges>
#include <set>

#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// With fewer rows, a column may well count or repeat by chance.
constexpr Index kFewestRowsToTell = 5;

// What the values of a column of whole numbers look like.
struct WholeColumn {
  WholeColumn(const Matrix& features, Index column) {
    const auto at = [&](Index row) { return features.Row(row)[column]; };
    Buffer<bool> seen(features.rows + 2);
    float least = at(0);
    float most = at(0);
    for (Index row = 0; row < features.rows; ++row) {
      least = std::min(least, at(row));
      most = std::max(most, at(row));
      rises &= row == 0 || at(row) > at(row - 1);
      if (least < -1 || static_cast<double>(most) > static_cast<double>(features.rows)) continue;
      distinct += std::exchange(seen[static_cast<Index>(at(row)) + 1], true) ? 0 : 1;
    }
    const float gaps = most - least + 1 - static_cast<float>(distinct);
    codes = least <= 1 && distinct > 1 && (gaps == 0 || (least == -1 && most == 1));
  }

  bool rises = true;
  // Whether the values are 0, 1, 2, ... or the like, in any order, and then how many there are.
  bool codes = false;
  Index distinct = 0;
};

bool CountsRows(const Matrix& features, Index column, Index rows_of_first_shard) {
  // Shards and tables that were joined may each count anew.
  const Index rows = rows_of_first_shard < kFewestRowsToTell ? features.rows : rows_of_first_shard;
  const float first = features.Row(0)[column] == 1 ? 1 : 0;
  return std::ranges::all_of(
      std::views::iota(Index{0}, std::min<Index>(rows, 1000)),
      [&](Index row) { return features.Row(row)[column] == first + static_cast<float>(row); });
}

std::vector<Index> WholeColumns(const Matrix& features) {
  const Buffer<Index> all = Iota(features.columns);
  std::vector<Index> whole(all.begin(), all.end());
  for (Index row = 0; row < features.rows && !whole.empty(); ++row) {
    const auto values = features.Row(row);
    std::erase_if(whole, [&](Index i) {
      return values[i] != std::floor(values[i]) || std::isinf(values[i]);
    });
  }
  return whole;
}

}  // namespace

bool IsRowIndexName(std::string_view name) {
  return name == "Unnamed: 0" || name.starts_with("Unnamed: 0.") ||
         name.starts_with("__index_level_");
}

bool IsIdName(std::string_view name) {
  static const RE2 names(
      R"((?i:(.*[_. -])?(ids?|idx|[ug]?uid)|id[_. -].*|_?index|level_0|key|pk|#|n[or]\.?|)"
      R"((row|line|record|sample)([_. -]?(id|index|n[or]|num|number|names?))|row)|.*[a-z]I[dD]s?)",
      RE2::Latin1);
  return RE2::FullMatch(name, names);
}

bool IsLabelName(std::string_view name) {
  static const RE2 names(
      R"((?i:(.*[_. -])?labels?|label[_. -].*|class|targets?|category)|.*[a-z]Label)", RE2::Latin1);
  return RE2::FullMatch(name, names);
}

bool IsFeaturesName(std::string_view name) {
  static const RE2 names(
      R"((?i)(.*[_. -])?(emb|embeddings?|vec|vectors?|features)(_(b64|base64|bytes|json|str))?)",
      RE2::Latin1);
  return RE2::FullMatch(name, names);
}

std::vector<Index> FindIds(const Matrix& features, const Table& table, bool labelled) {
  const std::vector<Index> whole = WholeColumns(features);
  const Index fractions = features.columns - std::ssize(whole);
  const bool enough_rows = features.rows >= kFewestRowsToTell;
  std::vector<Index> ids;
  std::vector<Index> others;
  for (const Index i : whole) {
    const bool counts = enough_rows && CountsRows(features, i, table.rows_of_first_shard);
    (counts || IsIdName(table.column_names[i]) ? ids : others).push_back(i);
  }
  if (!enough_rows || others.empty()) return ids;
  for (const Index i : std::set{others.front(), others.back()}) {
    const WholeColumn column(features, i);
    const bool unnamed = IsInteger(table.column_names[i]);
    const bool first = std::ranges::lower_bound(ids, i) - ids.begin() == i;
    const bool alone = others.size() == 1 && !labelled && (first || i == features.columns - 1);
    std::string_view doubt;
    if (column.codes && column.distinct == features.rows &&
        features.rows >= 2 * kFewestRowsToTell) {
      doubt = "row numbers in another order";
    } else if (unnamed && i == 0 && column.rises && fractions > 0) {
      doubt = "ids";
    } else if (column.codes && alone && fractions >= (unnamed ? 2 : 4)) {
      doubt = "labels";
    }
    if (doubt.empty()) continue;
    Fail(Reason::kInvalidData, "column ", Quoted(table.column_names[i]), " could hold ", doubt,
         " or a feature; name the features with --columns, or give it to --drop-columns",
         doubt == "labels" ? " or --label-column" : "");
  }
  return ids;
}

void RemoveColumns(const std::vector<Index>& columns, Matrix& features, Table& table) {
  if (columns.empty()) return;
  std::vector<Index> kept;
  std::vector<std::string> removed;
  const std::vector<std::string> names = std::exchange(table.column_names, {});
  for (Index i = 0; i < features.columns; ++i) {
    const bool keep = !std::ranges::binary_search(columns, i);
    if (keep) kept.push_back(i);
    (keep ? table.column_names : removed).push_back(names[i]);
  }
  table.left_out.push_back(ColumnsLeftOut(removed, "ids or row numbers"));
  if (kept.empty()) {
    Fail(Reason::kInvalidData, "has no numbers but ", table.left_out.back(),
         "; add features, such as embeddings, or name them with --columns");
  }
  float* out = features.values.data();
  for (Index row = 0; row < features.rows; ++row) {
    for (const Index i : kept) *out++ = features.Row(row)[i];
  }
  const auto room = std::make_shared<Buffer<float>>(std::move(features.values));
  features.columns = std::ssize(kept);
  features.values = {room, room->data(), features.rows * features.columns};
}

}  // namespace varibatch::io
