#include "core/methods/repulsive/dart_board.h"

#include <array>
#include <bit>

#include "core/simd/vectors.h"

namespace varibatch {

Index DartBoard::Bytes(const Kernel& kernel, Index batch_size) {
  return CeilDiv(batch_size, DartPanel::kWidth) * Index{sizeof(DartPanel)} +
         batch_size * (kernel.embedding().dimensions() + 8) * Index{sizeof(float)};
}

DartBoard::DartBoard(const Kernel& kernel, const CodedRows& coded, ConflictLimits limits,
                     Index batch_size)
    : kernel_(kernel),
      coded_(coded),
      limits_(limits),
      panels_(CeilDiv(batch_size, DartPanel::kWidth)),
      full_rows_(batch_size, kernel.embedding().dimensions()),
      read_(batch_size, -1) {}

Index DartBoard::Throw(const Darts& darts, Random& random, std::span<Index> rows) {
  // Darts are drawn a volley ahead. Its size decides what `random` gives to a Filler.
  constexpr Index kVolley = 48;
  constexpr Index kAhead = 6;
  std::array<Index, 2 * kVolley> aimed{};
  const auto aim = [&] {
    std::copy_n(&aimed[kVolley], kVolley, aimed.data());
    for (Index& row : std::span(aimed).last(kVolley)) row = darts.Throw(random);
  };
  aim();
  for (Index i = 0; i < kAhead; ++i) Prefetch(aimed[kVolley + i]);
  taken_.clear();
  Index count = 0;
  for (Index left = Darts::Budget(std::ssize(rows)); left > 0; left -= kVolley) {
    aim();
    for (Index i = 0; i < kVolley; ++i) {
      Prefetch(aimed[i + kAhead]);
      const Index row = aimed[i];
      if (!Fits(row, rows.first(count)) || !taken_.insert(row).second) continue;
      panels_[count / DartPanel::kWidth].Set(count % DartPanel::kWidth, coded_[row], ClassOf(row));
      rows[count++] = row;
      if (count == std::ssize(rows)) return count;
    }
  }
  return count;
}

void DartBoard::Prefetch(Index row) const {
  // The processor goes on by itself along a longer one.
  constexpr Index kMostBytes = 2048;
  // It can wait for more lines at once than the first.
  constexpr int kSecondLevelCache = 2;
  const std::byte* code = &coded_.bytes[row * coded_.stride()];
  for (Index at = 0; at < std::min(coded_.stride(), kMostBytes); at += 64)
    __builtin_prefetch(code + at, 0, kSecondLevelCache);
  if (kernel_.uses_labels()) __builtin_prefetch(&kernel_.dataset().labels.classes[row]);
}

float DartBoard::ClassOf(Index row) const {
  return static_cast<float>(kernel_.uses_labels() ? kernel_.dataset().ClassOf(row) : 0);
}

bool DartBoard::Fits(Index row, std::span<const Index> accepted) {
  const Index count = std::ssize(accepted);
  const float row_class = ClassOf(row);
  if (!MayFit({coded_[row], row_class, limits_, coded_.pairs, coded_.rest_bytes}, panels_.data(),
              count)) {
    return false;
  }
  for (Index first = 0; first < count; first += DartPanel::kWidth) {
    const DartPanel& panel = panels_[first / DartPanel::kWidth];
    for (uint32_t doubts = panel.doubts; doubts != 0; doubts &= doubts - 1) {
      const Index lane = std::countr_zero(doubts);
      const float distance =
          SquaredDistance(FullRow(count, row), FullRow(first + lane, accepted[first + lane]),
                          kernel_.embedding().dimensions());
      if (distance <
          (panel.classes[lane] == row_class ? limits_.same_class : limits_.other_class)) {
        return false;
      }
    }
  }
  return true;
}

const float* DartBoard::FullRow(Index place, Index row) {
  float* values = &full_rows_[place * kernel_.embedding().dimensions()];
  if (std::exchange(read_[place], row) != row) kernel_.embedding().Get(row, values);
  return values;
}

}  // namespace varibatch
