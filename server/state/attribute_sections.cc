#include "server/state/attribute_sections.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>

#include "server/base/name.h"

namespace varibatch::server {
namespace {

std::string AttributeSection(size_t number, std::string_view part) {
  return absl::StrCat("attribute_", number, "_", part);
}

template <typename T>
bool Ascends(const Buffer<T>& values) {
  return std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
}

bool TextsAscend(const Attribute& attribute) {
  const std::string_view all(attribute.text.data(), attribute.text.size());
  std::optional<std::string_view> previous;
  Index start = 0;
  for (const Index end : attribute.text_ends) {
    if (end < start || end > std::ssize(all)) return false;
    const std::string_view text = all.substr(start, end - start);
    if (text.size() > Attribute::kLongestText || previous >= text) return false;
    previous = text;
    start = end;
  }
  return start == std::ssize(all);
}

bool CodesCoverValues(const Attribute& attribute) {
  Buffer<bool> used(attribute.value_count());
  for (const int32_t code : attribute.codes) {
    if (code < 0 || code >= used.size()) return false;
    used[code] = true;
  }
  return std::ranges::all_of(used, std::identity());
}

Attribute DecodeAttribute(const SectionFile& file, size_t number) {
  const auto section = [number](std::string_view part) { return AttributeSection(number, part); };
  Attribute attribute{
      std::string(file.Bytes(section("name"))), file.Value<AttributeType>(section("type")),
      file.Values<int32_t>(section("codes")),   file.Values<int64_t>(section("integers")),
      file.Values<double>(section("reals")),    file.Values<char>(section("text")),
      file.Values<Index>(section("text_ends"))};
  ValidateName("attribute", attribute.name);
  const std::array counts = {attribute.integers.size(), attribute.reals.size(),
                             attribute.text_ends.size()};
  const auto type = static_cast<size_t>(attribute.type);
  if (type >= counts.size() || counts[type] != attribute.value_count() ||
      !std::ranges::all_of(attribute.reals, [](double x) { return std::isfinite(x); }) ||
      !Ascends(attribute.integers) || !Ascends(attribute.reals) || !TextsAscend(attribute) ||
      !CodesCoverValues(attribute)) {
    Fail(Reason::kDatasetDamaged, "its attribute '", attribute.name, "' is malformed");
  }
  attribute.Identify();
  return attribute;
}

}  // namespace

void AddAttributeSections(std::span<const Attribute> attributes, std::vector<Section>& sections) {
  for (size_t i = 0; i < attributes.size(); ++i) {
    const Attribute& attribute = attributes[i];
    sections.insert(sections.end(),
                    {{AttributeSection(i, "name"), attribute.name, kSecondVersion},
                     Section::Of<AttributeType>(AttributeSection(i, "type"), {&attribute.type, 1}),
                     Section::Of<int32_t>(AttributeSection(i, "codes"), attribute.codes),
                     Section::Of<int64_t>(AttributeSection(i, "integers"), attribute.integers),
                     Section::Of<double>(AttributeSection(i, "reals"), attribute.reals),
                     Section::Of<char>(AttributeSection(i, "text"), attribute.text),
                     Section::Of<Index>(AttributeSection(i, "text_ends"), attribute.text_ends)});
  }
}

std::vector<Attribute> DecodeAttributes(const SectionFile& file) {
  std::vector<Attribute> attributes;
  while (file.Has(AttributeSection(attributes.size(), "name"))) {
    attributes.push_back(DecodeAttribute(file, attributes.size()));
  }
  return attributes;
}

}  // namespace varibatch::server
