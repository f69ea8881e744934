#include "core/data/signals.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/random.h"

namespace varibatch {

Index Signals::KeptWidth(Index columns) {
  RequireRange("the number of signal columns", columns, 1, kMostColumns);
  return std::min(columns, kWidestKept);
}

void Signals::Keep(Index row, std::span<const float> signal, std::span<float> kept) {
  const auto bad = std::ranges::find_if(signal, [](float x) { return !std::isfinite(x); });
  if (bad != signal.end()) {
    Fail(Reason::kInvalidData, "the signal of row ", row, " is ", *bad, " in column ",
         bad - signal.begin(), "; leave out rows whose gradient is not finite");
  }
  if (signal.size() == kept.size()) {
    std::ranges::copy(signal, kept.begin());
    return;
  }
  // Each column is added, with random signs, to one place in each of a few parts.
  constexpr Index kParts = 4;
  constexpr Index kPartWidth = kWidestKept / kParts;
  std::array<double, kWidestKept> sums{};
  for (size_t column = 0; column < signal.size(); ++column) {
    uint64_t bits = Mix(column + 1);
    for (Index part = 0; part < kParts; ++part, bits >>= 16) {
      const auto place = static_cast<Index>((bits & 0x7fff) * kPartWidth >> 15);
      sums[part * kPartWidth + place] += signal[column] * ((bits & 0x8000) != 0 ? 0.5 : -0.5);
    }
  }
  constexpr double kLargest = std::numeric_limits<float>::max();
  for (Index t = 0; t < kWidestKept; ++t) {
    kept[t] = static_cast<float>(std::clamp(sums[t], -kLargest, kLargest));
  }
}

std::shared_ptr<const Signals> Signals::Create(Index columns, Matrix kept,
                                               Buffer<uint8_t> reported) {
  std::string id = HashText(absl::StrCat(columns, "/", HashValues<float>(kept.values), "/",
                                         HashValues<uint8_t>(reported)));
  return std::make_shared<const Signals>(
      Signals{columns, std::move(kept), std::move(reported), std::move(id)});
}

}  // namespace varibatch
