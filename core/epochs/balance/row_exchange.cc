#include "core/epochs/balance/row_exchange.h"

#include <algorithm>

#include "core/simd/swaps.h"

namespace varibatch {
namespace {

constexpr Index kPoolBlockRows = 32;
// Larger than any sum of kernel values, and small enough to add to a few.
constexpr int32_t kNever = 1 << 29;

}  // namespace

Index RowExchange::Bytes(Index rows, Index batch_count) {
  const Index width = RoundUp(rows, 32) + 2 * kSkew;
  return width * (width * Index{sizeof(int16_t)} + 4 * (kPoolBlockRows + batch_count + 3));
}

void RowExchange::Run(const Problem& problem) {
  constexpr int kMostSweeps = 8;
  // Once fewer than one row in this many moves, a further sweep gains almost nothing.
  constexpr Index kSettled = 16;
  if (problem.largest_value < 1e-30F) return;
  Start(problem);
  const Index rows = std::ssize(problem.batches);
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    Index swaps = 0;
    for (Index a = 0; a < rows; ++a) {
      const Index b = BestPartner(a);
      if (b < 0 || !problem.swap(a, b)) continue;
      Swap(a, b);
      ++swaps;
    }
    if (swaps * kSettled < rows) break;
  }
}

void RowExchange::Start(const Problem& problem) {
  const Index rows = std::ssize(problem.batches);
  batch_count_ = problem.batch_count;
  padded_ = RoundUp(rows, 32);
  values_.Reserve(kPoolBlockRows * padded_);
  // The extra row is only prefetched.
  kernel_.Reserve((padded_ + 1) * kernel_stride());
  move_.Reserve(RoundUp(batch_count_, 32));
  const Index sum_count = (batch_count_ + 1) * (padded_ + kSkew);
  std::fill_n(sums_.Reserve(sum_count), sum_count, 0);
  std::fill_n(stay_.Reserve(padded_), padded_, -kNever);
  std::fill_n(batch_.Reserve(padded_), padded_, 0);
  std::ranges::copy(problem.batches, batch_.data());

  const float scale = 32000 / problem.largest_value;
  for (Index first = 0; first < rows; first += kPoolBlockRows) {
    const Index last = std::min(rows, first + kPoolBlockRows);
    problem.kernel_rows(first, last, values_.data());
    MirrorKernelRows(first, kernel_stride(), kernel_.data());
    const Index width = padded_ - first;
    for (Index row = first; row < last; ++row) {
      float* values = &values_[(row - first) * width];
      std::fill(values + rows - first, values + width, 0);
      int32_t* sums = SumsOf(batch_[row]);
      AddKernelRow(KernelOf(row), first, sums);
      QuantizeKernelRow(values, scale, width, KernelOf(row) + first, sums + first);
    }
  }
  for (Index row = 0; row < rows; ++row) UpdateStay(row);
}

Index RowExchange::BestPartner(Index a) {
  const int32_t stay = stay_[a];
  const int32_t* sum = SumsOf(0) + a;
  for (int32_t& move : move_.Slice(0, batch_count_)) {
    move = *sum - stay;
    sum += padded_ + kSkew;
  }
  move_[batch_[a]] = kNever;
  return BestSwap({KernelOf(a), SumsOf(batch_[a]), stay_.data(), batch_.data(), move_.data(),
                   batch_count_, padded_});
}

void RowExchange::Swap(Index a, Index b) {
  ApplySwap({KernelOf(a), KernelOf(b), batch_[a], batch_[b], batch_.data(), SumsOf(batch_[a]),
             SumsOf(batch_[b]), stay_.data(), padded_});
  std::swap(batch_[a], batch_[b]);
  UpdateStay(a);
  UpdateStay(b);
}

}  // namespace varibatch
