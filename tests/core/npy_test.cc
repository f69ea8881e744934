#include "core/io/npy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "core/base/error.h"
#include "core/base/memory_budget.h"
#include "core/base/random.h"
#include "core/io/read_dataset.h"

namespace varibatch {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

template <typename T>
std::string Npy(std::string_view descr, const std::vector<Index>& shape,
                const std::vector<T>& values) {
  std::string file = NpyHeader(descr, shape);
  for (const T& value : values) {
    std::string bytes(reinterpret_cast<const char*>(&value), sizeof(T));
    if (descr.starts_with('>')) std::ranges::reverse(bytes);
    file += bytes;
  }
  return file;
}

std::vector<float> Features(const std::string& file) {
  const Matrix matrix = ToMatrix(ParseNpy(file));
  return {matrix.values.begin(), matrix.values.end()};
}

Labels ToLabels(const ArrayView& array) {
  io::ValueCollector labels;
  AddVector(array, labels);
  return std::move(labels).ToLabels();
}

void ExpectRefusal(const std::string& file, const std::string& cause) {
  EXPECT_THAT([&] { Features(file); }, ThrowsMessage<Error>(HasSubstr(cause)));
}

TEST(Npy, ReadsEveryNumericTypeInBothByteOrders) {
  for (const std::string order : {"<", ">"}) {
    EXPECT_THAT(Features(Npy<int8_t>(order + "i1", {2}, {-3, 4})), ElementsAre(-3, 4));
    EXPECT_THAT(Features(Npy<int16_t>(order + "i2", {2}, {-300, 4})), ElementsAre(-300, 4));
    EXPECT_THAT(Features(Npy<int64_t>(order + "i8", {2}, {-3, 4})), ElementsAre(-3, 4));
    EXPECT_THAT(Features(Npy<uint8_t>(order + "b1", {2}, {1, 0})), ElementsAre(1, 0));
    EXPECT_THAT(Features(Npy<uint32_t>(order + "u4", {1}, {1U << 31})), ElementsAre(0x1p31));
    EXPECT_THAT(Features(Npy<float>(order + "f4", {1, 2}, {0.5, -2})), ElementsAre(0.5, -2));
    EXPECT_THAT(Features(Npy<double>(order + "f8", {1, 2}, {0.5, -2})), ElementsAre(0.5, -2));
    EXPECT_THAT(Features(Npy<uint16_t>(order + "f2", {4}, {0x3c00, 0xc100, 1, 0x7c00})),
                ElementsAre(1, -2.5, 0x1p-24, INFINITY));
  }
}

TEST(Npy, FlattensAFortranOrderArrayByRow) {
  std::vector<int32_t> stored(12);
  std::iota(stored.begin(), stored.end(), 0);
  const std::string file = Npy("<i4", {2, 3, 2}, stored);
  EXPECT_THAT(Features(absl::StrReplaceAll(file, {{"False", "True "}})),
              ElementsAre(0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11));
}

TEST(Npy, ReadsLabelsAsTextOrWholeNumbers) {
  const Labels text =
      ToLabels(ParseNpy(Npy<char32_t>(">U2", {3}, {U'猫', 0, 'a', U'é', U'猫', 0})));
  EXPECT_THAT(text.names, ElementsAre("aé", "猫"));
  EXPECT_THAT(text.sizes, ElementsAre(1, 2));
  EXPECT_THAT(ToLabels(ParseNpy(Npy<char>("|S2", {2}, {'b', 0, 'a', 'a'}))).names,
              ElementsAre("aa", "b"));
  EXPECT_THAT(ToLabels(ParseNpy(Npy<double>("<f8", {3, 1}, {10, -1, 2}))).names,
              ElementsAre("-1", "2", "10"));
}

TEST(Npy, RefusesLabelsThatAreNotClasses) {
  const std::string fractional = Npy<double>("<f8", {2}, {1, 0.5});
  EXPECT_THAT([&] { ToLabels(ParseNpy(fractional)); }, ThrowsMessage<Error>(HasSubstr("row 1")));
  const std::string one_hot = Npy<int8_t>("|i1", {2, 2}, {1, 0, 0, 1});
  EXPECT_THAT([&] { ToLabels(ParseNpy(one_hot)); }, ThrowsMessage<Error>(HasSubstr("argmax")));
}

TEST(Npy, NamesTheCauseOfARefusal) {
  ExpectRefusal("1,2\n3,4\n", "not a .npy file");
  ExpectRefusal(Npy<char>("|O", {1}, {'x'}), "pickled");
  ExpectRefusal(Npy<double>("<c8", {1}, {0}), "'<c8'");
  ExpectRefusal(Npy<char>("|S1", {1}, {'x'}), "holds text");
  ExpectRefusal(Npy<float>("<f4", {0, 3}, {}), "at least one row");
  ExpectRefusal(Npy<float>("<f4", {2, 2}, {1, 2, 3}), "truncated");
  ExpectRefusal(Npy<float>("<f4", {1}, {1, 2}), "longer than one array");
  ExpectRefusal(Npy<float>("<f4", {Index{1} << 62, Index{1} << 62}, {}), "truncated");
}

TEST(Npy, ReadsOrRefusesEveryDamagedFile) {
  const std::string file = Npy<float>("<f4", {2, 2}, {1, 2, 3, 4});
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(Features(file.substr(0, size)), Error);
  }
  Random random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string damaged = file;
    damaged[random.Below(std::ssize(file))] = static_cast<char>(random.Bits());
    try {
      EXPECT_EQ(Features(damaged).size(), 4);
    } catch (const Error& error) {
      EXPECT_EQ(error.reason(), Reason::kInvalidData);
    }
  }
}

class NpyFiles : public ::testing::Test {
 protected:
  void TearDown() override {
    std::filesystem::remove(source_.features);
    std::filesystem::remove(source_.labels);
  }
  void Write(const std::vector<float>& features, const std::vector<int64_t>& labels) const {
    WriteNpy<float>(source_.features, features, {std::ssize(features) / 2, 2});
    WriteNpy<int64_t>(source_.labels, labels, {std::ssize(labels)});
  }
  void ExpectFailure(const std::filesystem::path& file, const std::string& cause) const {
    EXPECT_THAT([&] { ReadDataset(source_); },
                ThrowsMessage<Error>(AllOf(StartsWith(file.string()), HasSubstr(cause))));
  }

  const std::string stem_ = absl::StrCat(::testing::TempDir(), "npy-", getpid());
  const DatasetSource source_{.features = stem_ + "-x.npy", .labels = stem_ + "-y.npy"};
};

TEST_F(NpyFiles, MapsFloat32FeaturesWithoutCopying) {
  Write({1, 2, 3, 4}, {7, 5});
  const Index before = MemoryBudget::Global().used();
  const auto dataset = ReadDataset(source_);
  EXPECT_THAT(dataset->features.Row(1), ElementsAre(3, 4));
  EXPECT_THAT(dataset->labels.names, ElementsAre("5", "7"));
  // Only the labels take memory: for each, a class, a name of one byte, and where that ends.
  EXPECT_EQ(MemoryBudget::Global().used() - before, 2 * (sizeof(int32_t) + 1 + sizeof(Index)));
}

TEST_F(NpyFiles, NamesTheFileAtFault) {
  ExpectFailure(source_.features, "No such file");
  Write({1, 2, 3, 4}, {7});
  ExpectFailure(source_.labels, "1 labels for 2 rows");
  Write({1, 2, NAN, 4}, {7, 5});
  ExpectFailure(source_.features, "row 1, column 0");
}

}  // namespace
}  // namespace varibatch
