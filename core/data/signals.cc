#include "core/data/signals.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/random.h"

namespace varibatch {
namespace {

constexpr Index kMostGradientColumns = Index{1} << 18;
constexpr Index kMostEmbeddingColumns = Index{1} << 14;

void ProjectGradient(std::span<const float> signal, std::span<std::byte> kept) {
  // Each column is added, with random signs, to one place in each of a few parts.
  constexpr Index kParts = 4;
  constexpr Index kPartWidth = SignalForm::kWidestGradient / kParts;
  std::array<double, SignalForm::kWidestGradient> sums{};
  for (size_t column = 0; column < signal.size(); ++column) {
    uint64_t bits = Mix(column + 1);
    for (Index part = 0; part < kParts; ++part, bits >>= 16) {
      const auto place = static_cast<Index>((bits & 0x7fff) * kPartWidth >> 15);
      sums[part * kPartWidth + place] += signal[column] * ((bits & 0x8000) != 0 ? 0.5 : -0.5);
    }
  }
  constexpr double kLargest = std::numeric_limits<float>::max();
  std::array<float, SignalForm::kWidestGradient> projected{};
  std::ranges::transform(sums, projected.begin(), [&](double sum) {
    return static_cast<float>(std::clamp(sum, -kLargest, kLargest));
  });
  std::ranges::copy(std::as_bytes(std::span(projected)), kept.begin());
}

void RoundEmbedding(std::span<const float> signal, std::span<std::byte> kept) {
  const float* values = signal.data();
  float largest = std::numeric_limits<float>::min();
#pragma omp simd reduction(max : largest)
  for (size_t t = 0; t < signal.size(); ++t) largest = std::max(largest, std::abs(values[t]));
  std::byte* bytes = kept.data();
#pragma omp simd
  for (size_t t = 0; t < signal.size(); ++t) {
    const float scaled = values[t] / largest * 127;
    bytes[t] = static_cast<std::byte>(static_cast<int32_t>(scaled + std::copysign(0.5F, scaled)));
  }
}

}  // namespace

Index SignalForm::RowBytes() const {
  if (kind == SignalKind::kEmbedding) {
    RequireRange("the number of embedding columns", columns, 1, kMostEmbeddingColumns);
    return columns;
  }
  RequireRange("the number of signal columns", columns, 1, kMostGradientColumns);
  return std::min(columns, kWidestGradient) * Index{sizeof(float)};
}

void SignalForm::Keep(Index row, std::span<const float> signal, std::span<std::byte> kept) const {
  const auto bad = std::ranges::find_if(signal, [](float x) { return !std::isfinite(x); });
  if (bad != signal.end()) {
    Fail(Reason::kInvalidData, "the signal of row ", row, " is ", *bad, " in column ",
         bad - signal.begin(), "; leave out rows whose ",
         kind == SignalKind::kEmbedding ? "embedding" : "gradient", " is not finite");
  }
  if (kind == SignalKind::kEmbedding) {
    RoundEmbedding(signal, kept);
  } else if (columns > kWidestGradient) {
    ProjectGradient(signal, kept);
  } else {
    std::ranges::copy(std::as_bytes(signal), kept.begin());
  }
}

std::string SignalForm::Describe() const {
  return absl::StrCat(columns, " columns", kind == SignalKind::kEmbedding ? " of embeddings" : "");
}

std::shared_ptr<const Signals> Signals::Create(SignalForm form, Buffer<std::byte> kept,
                                               Buffer<uint8_t> reported) {
  std::string id = HashText(absl::StrCat(form.columns, "/", HashValues<std::byte>(kept), "/",
                                         HashValues<uint8_t>(reported),
                                         form.kind == SignalKind::kEmbedding ? "/embedding" : ""));
  return std::make_shared<const Signals>(
      Signals{form, std::move(kept), std::move(reported), std::move(id)});
}

}  // namespace varibatch
