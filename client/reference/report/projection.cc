#include "client/reference/report/projection.h"

#include <cmath>
#include <numeric>

#include "client/reference/train/rows.h"
#include "core/base/random.h"

namespace varibatch::report {
namespace {

using Vector = std::vector<double>;
using Rows = std::vector<std::vector<train::Entry>>;

double Dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Removes the mean, which centres the rows without making them dense, and the part along `other`.
void Deflate(Vector& scores, const Vector& other) {
  const double mean =
      std::reduce(scores.begin(), scores.end()) / static_cast<double>(scores.size());
  const double norm = Dot(other, other);
  const double along = norm > 0 ? Dot(scores, other) / norm : 0;
  for (size_t i = 0; i < scores.size(); ++i) scores[i] -= mean + along * other[i];
}

Vector LeadingScores(const Rows& rows, Index columns, const Vector& other) {
  Random random(0);
  Vector scores(rows.size());
  for (double& score : scores) score = random.Unit();
  Deflate(scores, other);
  for (int round = 0; round < 30; ++round) {
    Vector direction(columns);
    for (size_t i = 0; i < rows.size(); ++i) {
      for (const auto [column, value] : rows[i]) direction[column] += scores[i] * value;
    }
    const double length = std::sqrt(Dot(direction, direction));
    for (size_t i = 0; i < rows.size(); ++i) {
      double sum = 0;
      for (const auto [column, value] : rows[i]) sum += direction[column] * value;
      scores[i] = length > 0 ? sum / length : 0;
    }
    Deflate(scores, other);
  }
  return scores;
}

}  // namespace

std::array<Vector, 2> Project(const Dataset& data, std::span<const Index> rows) {
  Rows entries;
  for (const Index row : rows) train::ReadNonzeros(data, row, entries.emplace_back());
  const Vector first = LeadingScores(entries, data.source_columns(), Vector(rows.size()));
  return {first, LeadingScores(entries, data.source_columns(), first)};
}

}  // namespace varibatch::report
