#include "client/compare/tuning.h"

#include <cmath>
#include <set>

#include "core/base/error.h"

namespace varibatch::compare {

double BestRate(double first_guess, double highest, const std::function<double(double)>& score) {
  // Rates are counted in half doublings from the first guess.
  constexpr int kFarthest = 24;
  const auto rate_at = [&](int place) { return first_guess * std::exp2(place / 2.0); };
  std::set<int> tried;
  int best = 0;
  double best_score = -HUGE_VAL;
  const auto attempt = [&](int place) {
    const bool allowed = std::abs(place) <= kFarthest && rate_at(place) <= highest * (1 + 1e-9);
    if (!allowed || !tried.insert(place).second) return;
    const double result = score(rate_at(place));
    if (std::isfinite(result) && result > best_score) {
      best = place;
      best_score = result;
    }
  };
  for (int place = 0; place >= -kFarthest && std::isinf(best_score); place -= 2) attempt(place);
  if (std::isinf(best_score)) {
    Fail(Reason::kInvalidRequest, "training diverged at every learning rate down to ",
         rate_at(-kFarthest), "; give a lower --learning-rate to begin from");
  }
  int center = 0;
  do {
    center = best;
    for (const int offset : {-2, 2, -4, 4}) attempt(center + offset);
  } while (center != best);
  attempt(center - 1);
  attempt(center + 1);
  return rate_at(best);
}

}  // namespace varibatch::compare
