#include "core/data/missing_values.h"

#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

// In these cases only. "na" and "None" are as likely to be words.
constexpr auto kMissingWords = std::to_array<std::string_view>(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?"});
constexpr auto kMissingNumbers =
    std::to_array<std::string_view>({"-1", "-99", "-100", "-999", "-9999"});

std::vector<int32_t> MissingCodes(const Attribute& values) {
  if (values.type == AttributeType::kReal) return {};
  // Numbers are in ascending order, so the first two tell.
  const Index count = values.type == AttributeType::kText
                          ? values.value_count()
                          : std::min<Index>(values.value_count(), 2);
  std::vector<int32_t> missing;
  Index negatives = 0;
  int32_t negative = 0;
  bool has_one = false;
  for (int32_t code = 0; code < count; ++code) {
    const std::string text = values.Spell(code);
    if (std::ranges::count(kMissingWords, text) > 0) missing.push_back(code);
    has_one |= text == "1" || text == "+1";
    if (!text.starts_with('-') || !absl::ascii_isdigit(text[1])) continue;
    ++negatives;
    negative = code;
  }
  if (negatives != 1) return missing;
  const std::string text = values.Spell(negative);
  const bool signs = text == "-1" && has_one && values.value_count() - std::ssize(missing) == 2;
  if (!signs && std::ranges::count(kMissingNumbers, text) > 0) missing.push_back(negative);
  return missing;
}

std::string DescribeMissing(const Attribute& values, std::string_view what) {
  const std::vector<int32_t> missing = MissingCodes(values);
  if (missing.empty()) return "";
  const auto is_missing = [&](Index row) {
    return std::ranges::count(missing, values.codes[row]) > 0;
  };
  const auto spell = [&](std::string* out, int32_t code) {
    const std::string text = values.Spell(code);
    *out += text.empty() ? "no value" : "'" + text + "'";
  };
  return absl::StrCat(what, " of ", ListRows(values.rows(), is_missing), " is missing (",
                      absl::StrJoin(missing, ", ", spell), ")");
}

std::string DescribeMissing(const Dataset& dataset) {
  constexpr size_t kMostDescribed = 10;
  std::vector<std::string> parts = {DescribeMissing(dataset.label_attribute, "the label")};
  for (const Attribute& attribute : dataset.attributes) {
    parts.push_back(DescribeMissing(attribute, "the attribute '" + attribute.name + "'"));
  }
  std::erase(parts, "");
  if (parts.size() > kMostDescribed) {
    parts.resize(kMostDescribed);
    parts.emplace_back("and so on");
  }
  return absl::StrJoin(parts, "; ");
}

void RefuseIfAny(const std::string& missing, std::string_view option) {
  if (missing.empty()) return;
  Fail(Reason::kInvalidData, missing, "; fill it in or remove such rows, or give ", option,
       " to keep it as a value like any other");
}

}  // namespace

std::string ListRows(Index rows, absl::FunctionRef<bool(Index)> chosen) {
  constexpr Index kMostListed = 10;
  std::vector<Index> listed;
  Index count = 0;
  for (Index row = 0; row < rows; ++row) {
    if (chosen(row) && ++count <= kMostListed) listed.push_back(row);
  }
  if (count == 0) return "";
  return absl::StrCat(
      count == 1 ? "row " : "rows ", absl::StrJoin(listed, ", "),
      count > kMostListed ? absl::StrCat(" and ", count - kMostListed, " more") : "",
      " (counting from 0)");
}

void RefuseMissingValues(const Attribute& values, std::string_view what, std::string_view option) {
  RefuseIfAny(DescribeMissing(values, what), option);
}

void RefuseMissingValues(const Dataset& dataset, std::string_view option) {
  RefuseIfAny(DescribeMissing(dataset), option);
}

std::string MissingValuesKept(const Dataset& dataset) {
  const std::string missing = DescribeMissing(dataset);
  return missing.empty() ? "" : missing + "; it is kept as a value like any other";
}

}  // namespace varibatch
