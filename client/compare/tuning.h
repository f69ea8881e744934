#pragma once

#include <functional>

namespace varibatch::compare {

// The learning rate, at most `highest`, with the highest score. Doubles and halves from the first
// guess until the best rate has two worse ones on each side, then tries half a doubling either way.
// A score that is not finite means that training diverged.
double BestRate(double first_guess, double highest, const std::function<double(double)>& score);

}  // namespace varibatch::compare
