#include "client/reference/compare/tuning.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/base/error.h"

namespace varibatch::compare {
namespace {

// Rates are counted in half doublings from the first guess.
constexpr int kFarthest = 28;
constexpr size_t kFinalists = 3;

struct Candidate {
  int place;
  double score;
};

class Search {
 public:
  Search(double first_guess, double highest, const Score& score)
      : first_guess_(first_guess), highest_(highest), score_(score) {}

  double RateAt(int place) const { return first_guess_ * std::exp2(place / 2.0); }
  double ScoreAt(int place, int trial) const {
    const double score = score_(RateAt(place), trial);
    return std::isfinite(score) ? score : -HUGE_VAL;
  }

  void Try(int place) {
    if (std::abs(place) > kFarthest || RateAt(place) > highest_ * (1 + 1e-9) ||
        std::ranges::find(tried_, place, &Candidate::place) != tried_.end()) {
      return;
    }
    tried_.push_back({place, ScoreAt(place, 0)});
    std::ranges::stable_sort(tried_, std::greater(), &Candidate::score);
  }

  // Best first.
  const std::vector<Candidate>& tried() const { return tried_; }

 private:
  double first_guess_;
  double highest_;
  const Score& score_;
  std::vector<Candidate> tried_;
};

}  // namespace

double BestRate(double first_guess, double highest, const Score& score) {
  Search search(first_guess, highest, score);
  search.Try(0);
  for (int place = -2; std::isinf(search.tried()[0].score); place -= 2) {
    if (place < -kFarthest) {
      Fail(Reason::kInvalidRequest, "training diverged at every learning rate down to ",
           search.RateAt(-kFarthest), "; give a lower --learning-rate to begin from");
    }
    search.Try(place);
  }
  int center = 0;
  do {
    center = search.tried()[0].place;
    for (const int offset : {-2, 2, -4, 4, -8}) search.Try(center + offset);
  } while (center != search.tried()[0].place);
  search.Try(center - 1);
  search.Try(center + 1);

  std::vector<Candidate> finalists = search.tried();
  finalists.resize(std::min(kFinalists, finalists.size()));
  for (auto& [place, total] : finalists)
    total += search.ScoreAt(place, 1) + search.ScoreAt(place, 2);
  return search.RateAt(std::ranges::max(finalists, {}, &Candidate::score).place);
}

}  // namespace varibatch::compare
