#pragma once

#include <functional>

namespace varibatch::compare {

// How well training goes at a rate, on the seed of that trial. Not finite if it diverged.
using Score = std::function<double(double rate, int trial)>;

// The learning rate, at most `highest`, with the highest score. Doubles and halves from the first
// guess until the best rate has two worse ones on each side, then tries half a doubling either way.
// A plateau can hide a better range below it, so a sixteenth of the best rate must be worse too.
// One seed can flatter a rate, so the three best get two more trials each.
double BestRate(double first_guess, double highest, const Score& score);

}  // namespace varibatch::compare
