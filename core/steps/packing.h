#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/types.h"

namespace varibatch {

// How a step's rows are shared among bins. A bin is one part on one rank.
struct Packing {
  // A bin for each place of a sorted batch.
  using Assignment = std::vector<int32_t>;

  // Keeps to `max_tokens` in few bins, by best fit. `lengths` fall, and each fits by itself.
  static Assignment BestFit(std::span<const double> lengths, Index max_tokens);

  double Cost(double length) const {
    return attention_length ? length + length * length / *attention_length : length;
  }

  Index bins = 0;
  // The length at which a row's attention costs as much as the rest of it.
  std::optional<double> attention_length = std::nullopt;
  // With a limit, an assignment under which every batch of the plan keeps to it.
  Index max_tokens = 0;
  std::shared_ptr<const Assignment> safe = nullptr;
};

// Gives the bins nearly equal costs, and each at least one row. For one thread.
//
// Rows go, longest first, into the lightest bin. The heaviest bin then hands a row to a light one,
// or trades one for a shorter, for as long as that helps.
class Packer {
 public:
  struct Bin {
    // In the batch, rising.
    std::vector<int32_t> places;
    double cost = 0;
    double tokens = 0;
  };

  explicit Packer(Packing packing) : packing_(std::move(packing)) {}

  // `lengths` fall, and are at least as many as the bins. The heaviest bin comes first. Valid until
  // the next call.
  std::span<const Bin> Pack(std::span<const double> lengths);

 private:
  void Empty();
  void FillLightestFirst();
  void FillSafely();
  void Level();
  bool Trade(Bin& heavy, Bin& light);
  void Put(int32_t place, Bin& bin) const;
  void Take(int32_t place, Bin& bin) const;
  bool Fits(double tokens) const;

  Packing packing_;
  std::span<const double> lengths_;
  std::vector<Bin> bins_;
};

}  // namespace varibatch
