#include "client/reference/problems/problems.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "absl/strings/str_split.h"
#include "core/simd/vectors.h"

namespace varibatch::problems {
namespace {

constexpr std::array kThemes = {"goal team match coach league season player referee",
                                "bank market price trade profit loan tax bond",
                                "vote party senate ballot mayor debate campaign poll",
                                "bread oven salt butter flour soup onion dough",
                                "doctor nurse fever vaccine clinic dose surgery ward",
                                "seed soil tulip compost hedge weed orchard spade",
                                "violin chord tempo choir sonata flute opera cello",
                                "orbit comet galaxy planet nebula eclipse quasar meteor",
                                "bishop rook pawn gambit checkmate knight castling endgame",
                                "mast keel anchor rudder harbour tide hull buoy",
                                "kiln glaze clay wheel porcelain vase slip potter",
                                "hive honey pollen nectar drone wax swarm comb"};
constexpr Index kTopics = kThemes.size();
constexpr Index kThemeWords = 8;
constexpr Index kWords = kTopics * kThemeWords;

// By Box and Muller's method.
float Normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.Unit()));
  return static_cast<float>(radius * std::cos(2 * std::numbers::pi * random.Unit()));
}

Matrix NormalMatrix(Index rows, Index columns, Random& random) {
  Matrix matrix = Matrix::Zeros(rows, columns);
  for (float& value : matrix.values) value = Normal(random);
  return matrix;
}

// Draws a place in proportion to its weight.
class Lottery {
 public:
  explicit Lottery(std::vector<double> weights) : sums_(std::move(weights)) {
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
  }

  Index Draw(Random& random) const {
    return std::ranges::lower_bound(sums_, random.Unit() * sums_.back()) - sums_.begin();
  }

 private:
  std::vector<double> sums_;
};

// A document takes nine words in ten from its main topic, and the rest from a second.
train::Examples Documents(Index count, const std::vector<Lottery>& topics, const Lottery& prior,
                          Random& random) {
  constexpr Index kDocumentWords = 40;
  Matrix counts = Matrix::Zeros(count, kWords);
  for (Index row = 0; row < count; ++row) {
    const Index main = prior.Draw(random);
    const Index second = prior.Draw(random);
    for (Index i = 0; i < kDocumentWords; ++i) {
      ++counts.Row(row)[topics[random.Unit() < 0.9 ? main : second].Draw(random)];
    }
  }
  return {Dataset::Create(std::move(counts))};
}

// An item is its subject's centre, then small details. Each view mixes a noisy copy of it.
train::Examples Views(Index count, const Matrix& centers, const std::array<Matrix, 2>& mixers,
                      Random& random) {
  constexpr float kDetail = 0.2F;
  constexpr float kNoise = 0.1F;
  std::array views = {Matrix::Zeros(count, mixers[0].columns),
                      Matrix::Zeros(count, mixers[1].columns)};
  for (Index row = 0; row < count; ++row) {
    const std::span<const float> center = centers.Row(random.Below(centers.rows));
    for (Index j = 0; j < mixers[0].rows; ++j) {
      const float value = j < centers.columns ? center[j] : kDetail * Normal(random);
      for (size_t side = 0; side < views.size(); ++side) {
        AddScaled(mixers[side].Row(j).data(), value + kNoise * Normal(random), views[side].columns,
                  views[side].Row(row).data());
      }
    }
  }
  return {Dataset::Create(std::move(views[0])), Dataset::Create(std::move(views[1]))};
}

// `clusters` has each class's centre.
train::Examples ClustersAndSpirals(Index count, const Matrix& clusters, Random& random) {
  constexpr double kHardShare = 0.1;
  constexpr float kNoise = 0.3F;
  constexpr double kSpiralRadius = 2.5;
  // Of the space from one arm to the next.
  constexpr double kArmWidth = 0.8;
  Matrix points = NormalMatrix(count, clusters.columns, random);
  for (float& value : points.values) value *= kNoise;
  std::vector<int64_t> classes(count);
  for (Index row = 0; row < count; ++row) {
    const std::span<float> point = points.Row(row);
    classes[row] = row % clusters.rows;
    if (random.Unit() >= kHardShare) {
      AddScaled(clusters.Row(classes[row]).data(), 1, clusters.columns, point.data());
      continue;
    }
    const double along = std::sqrt(0.04 + 0.96 * random.Unit());
    const double across = static_cast<double>(classes[row]) + kArmWidth * random.Unit();
    const double angle =
        2 * std::numbers::pi * (along + across / static_cast<double>(clusters.rows));
    point[0] = static_cast<float>(kSpiralRadius * along * std::cos(angle));
    point[1] = static_cast<float>(kSpiralRadius * along * std::sin(angle));
  }
  return {Dataset::Create(std::move(points), Labels::From(classes))};
}

}  // namespace

train::Task RareTopics(Random random) {
  std::vector<Lottery> topics;
  for (Index t = 0; t < kTopics; ++t) {
    std::vector<double> weights(kWords, 0.01);
    for (Index i = 0; i < kThemeWords; ++i) weights[t * kThemeWords + i] += 0.5 + random.Unit();
    topics.emplace_back(std::move(weights));
  }
  std::vector<double> shares = {35, 28, 20, 15};
  shares.resize(kTopics, 0.2);
  return {Documents(10'000, topics, Lottery(shares), random),
          Documents(400, topics, Lottery(std::vector(kTopics, 1.0)), random)};
}

std::vector<std::string> TopicWords() {
  std::vector<std::string> words;
  for (const char* theme : kThemes) {
    for (const std::string_view word : absl::StrSplit(theme, ' ')) words.emplace_back(word);
  }
  return words;
}

train::Task Pairs(Random random) {
  const Matrix centers = NormalMatrix(64, 12, random);
  const std::array mixers = {NormalMatrix(32, 32, random), NormalMatrix(32, 40, random)};
  return {Views(8192, centers, mixers, random), Views(2000, centers, mixers, random)};
}

train::Task MostlyEasyPoints(Random random) {
  constexpr float kClusterDistance = 5;
  Matrix clusters = NormalMatrix(4, 8, random);
  for (Index c = 0; c < clusters.rows; ++c) {
    const std::span<float> center = clusters.Row(c);
    const float length = std::sqrt(Dot(center.data(), center.data(), clusters.columns));
    for (float& value : center) value *= kClusterDistance / length;
  }
  return {ClustersAndSpirals(8000, clusters, random), ClustersAndSpirals(8000, clusters, random)};
}

}  // namespace varibatch::problems
