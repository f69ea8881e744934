#include "server/state/attribute_sections.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "absl/strings/str_join.h"

namespace varibatch::server {
namespace {

// Stores three attributes after `damage`, with checksums that hold, and reads them back.
bool ReadsBackAfter(const std::function<void(std::vector<Attribute>&)>& damage) {
  std::vector<Attribute> attributes;
  attributes.push_back(Attribute::OfIntegers("a", std::vector<int64_t>{7, -2, 7}));
  attributes.push_back(Attribute::OfReals("b", std::vector{0.5, 2.0, 2.0}));
  attributes.push_back(Attribute::OfTexts("c", std::vector<int64_t>{1, 0, 1},
                                          std::vector<std::string_view>{"x", "y"}));
  damage(attributes);
  std::vector<Section> sections;
  AddAttributeSections(attributes, sections);
  std::string header;
  const std::string bytes = absl::StrJoin(LayOutSections(sections, header), "");
  try {
    const std::vector<Attribute> read = DecodeAttributes(SectionFile({nullptr, bytes}));
    EXPECT_TRUE(std::ranges::equal(read, attributes, {}, &Attribute::id, &Attribute::id));
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(AttributeSections, RefuseWhatNoDatasetHolds) {
  EXPECT_TRUE(ReadsBackAfter([](auto&) {}));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[0].name = ""; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[0].type = AttributeType::kText; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[0].codes[0] = -1; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[0].codes[0] = 2; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[0].codes[1] = 1; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[0].integers[0] = 7; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[1].reals[0] = NAN; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[1].reals[0] = 3; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[2].text[0] = 'y'; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[2].text_ends[0] = -1; }));
  EXPECT_FALSE(ReadsBackAfter([](auto& all) { all[2].text_ends[1] = 3; }));
}

}  // namespace
}  // namespace varibatch::server
