#include "server/state/section_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_join.h"

namespace varibatch::server {
namespace {

std::string FileOf(std::span<const Section> sections) {
  std::string header;
  return absl::StrJoin(LayOutSections(sections, header), "");
}

const std::vector<Section> kSections = {{"first", "abc"}, {"empty", ""}, {"last", "0123456789"}};

// True if every section reads back as written, and false if the file is refused.
bool ReadsBack(const std::string& bytes) try {
  const SectionFile file({nullptr, bytes});
  for (const Section& section : kSections) EXPECT_EQ(file.Bytes(section.name), section.bytes);
  return true;
} catch (const Error& error) {
  EXPECT_EQ(error.reason(), Reason::kDatasetDamaged);
  return false;
}

TEST(SectionFile, RefusesEveryTruncation) {
  const std::string bytes = FileOf(kSections);
  EXPECT_TRUE(ReadsBack(bytes));
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(ReadsBack(bytes.substr(0, size)));
}

TEST(SectionFile, NoticesEveryFlippedBitOutsideThePadding) {
  const std::string bytes = FileOf(kSections);
  Index refused = 0;
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] ^= static_cast<char>(1 << (bit % 8));
    refused += ReadsBack(damaged) ? 0 : 1;
  }
  EXPECT_EQ(refused, 8 * (24 + 3 * 64 + 13));
}

TEST(SectionFile, NamesAVersionThatItCannotRead) {
  std::string bytes = FileOf(kSections);
  bytes[8] = 3;
  EXPECT_THAT([&] { SectionFile({nullptr, bytes}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("format version 3")));
}

}  // namespace
}  // namespace varibatch::server
