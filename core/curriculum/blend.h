#pragma once

#include <span>
#include <vector>

#include "core/curriculum/rewards.h"

namespace varibatch {

// Learns how far to trust each of several clues to a prompt's scores, by ridge regression on what
// the clues said before the rewards were known. A clue that is noise ends with no weight.
class Blend {
 public:
  // Each clue's weights until there is evidence.
  explicit Blend(std::vector<Scores> prior);

  Scores Predict(std::span<const double> clues) const;
  void Observe(std::span<const double> clues, Scores scores);
  // Takes in the observations since the last call.
  void Fit();

 private:
  Index size() const { return std::ssize(prior_); }

  std::vector<Scores> prior_;
  std::vector<Scores> weights_;
  // A row for each clue, of its products with the clues up to itself, and a row for each score.
  std::vector<double> sums_;
  Index unfitted_ = 0;
};

}  // namespace varibatch
