#include "core/steps/packing.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <queue>
#include <set>
#include <tuple>

namespace varibatch {
namespace {

// These bound the time of levelling. More of either gains under a thousandth.
constexpr Index kTradesForEachBin = 4;
constexpr Index kPartners = 16;
constexpr double kLevelEnough = 1e-4;

}  // namespace

Packing::Assignment Packing::BestFit(std::span<const double> lengths, Index max_tokens) {
  Assignment assignment;
  std::multimap<double, int32_t> by_room;
  for (const double length : lengths) {
    auto bin = by_room.lower_bound(length);
    if (bin == by_room.end()) bin = by_room.emplace(max_tokens, by_room.size());
    assignment.push_back(bin->second);
    by_room.emplace(bin->first - length, bin->second);
    by_room.erase(bin);
  }
  return assignment;
}

std::span<const Packer::Bin> Packer::Pack(std::span<const double> lengths) {
  lengths_ = lengths;
  FillLightestFirst();
  if (!std::ranges::all_of(bins_, [&](const Bin& bin) { return Fits(bin.tokens); })) FillSafely();
  Level();
  std::ranges::sort(bins_, [](const Bin& a, const Bin& b) {
    return a.cost != b.cost ? a.cost > b.cost : a.places[0] < b.places[0];
  });
  return bins_;
}

void Packer::Empty() {
  bins_.resize(packing_.bins);
  for (Bin& bin : bins_) {
    bin.places.clear();
    bin.cost = bin.tokens = 0;
  }
}

void Packer::FillLightestFirst() {
  Empty();
  // A bin's rows count too, so that rows of no length leave none empty.
  using Load = std::tuple<double, size_t, Index>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> lightest;
  for (Index bin = 0; bin < packing_.bins; ++bin) lightest.emplace(0, 0, bin);
  for (int32_t place = 0; place < std::ssize(lengths_); ++place) {
    const Index bin = std::get<Index>(lightest.top());
    lightest.pop();
    Put(place, bins_[bin]);
    lightest.emplace(bins_[bin].cost, bins_[bin].places.size(), bin);
  }
}

void Packer::FillSafely() {
  Empty();
  // Best fit opens the bins in order. Once a bin has a row, its next ones may go to the unused.
  Index unused = std::ranges::max(*packing_.safe) + 1;
  for (int32_t place = 0; place < std::ssize(lengths_); ++place) {
    Bin& own = bins_[(*packing_.safe)[place]];
    Put(place, own.places.empty() || unused == packing_.bins ? own : bins_[unused++]);
  }
}

void Packer::Level() {
  std::set<std::pair<double, Index>> by_cost;
  for (Index bin = 0; bin < packing_.bins; ++bin) by_cost.emplace(bins_[bin].cost, bin);
  for (Index trades = 0; trades < kTradesForEachBin * packing_.bins; ++trades) {
    const auto heavy = std::prev(by_cost.end());
    auto light = by_cost.begin();
    for (Index tries = 0; !Trade(bins_[heavy->second], bins_[light->second]); ++light) {
      if (light == heavy || ++tries == kPartners) return;
    }
    for (const auto& stale : {heavy, light}) {
      auto node = by_cost.extract(stale);
      node.value().first = bins_[node.value().second].cost;
      by_cost.insert(std::move(node));
    }
  }
}

bool Packer::Trade(Bin& heavy, Bin& light) {
  const double gap = heavy.cost - light.cost;
  if (gap <= kLevelEnough * heavy.cost) return false;
  constexpr int32_t kNone = -1;
  double least_gap = gap;
  std::pair<int32_t, int32_t> best{kNone, kNone};
  const auto cost = [&](int32_t place) { return packing_.Cost(lengths_[place]); };
  const auto consider = [&](int32_t given, int32_t taken) {
    const double taken_length = taken == kNone ? 0 : lengths_[taken];
    const double new_gap = std::abs(gap - 2 * (cost(given) - packing_.Cost(taken_length)));
    if (new_gap < least_gap && Fits(light.tokens + lengths_[given] - taken_length)) {
      least_gap = new_gap;
      best = {given, taken};
    }
  };
  auto near = light.places.begin();
  for (const int32_t given : heavy.places) {
    while (near != light.places.end() && cost(*near) > cost(given) - gap / 2) ++near;
    if (near != light.places.begin()) consider(given, *std::prev(near));
    if (near != light.places.end()) consider(given, *near);
    if (heavy.places.size() > 1) consider(given, kNone);
  }
  const auto [given, taken] = best;
  if (given == kNone) return false;
  Take(given, heavy);
  Put(given, light);
  if (taken != kNone) {
    Take(taken, light);
    Put(taken, heavy);
  }
  return true;
}

void Packer::Put(int32_t place, Bin& bin) const {
  bin.places.insert(std::ranges::upper_bound(bin.places, place), place);
  bin.cost += packing_.Cost(lengths_[place]);
  bin.tokens += lengths_[place];
}

void Packer::Take(int32_t place, Bin& bin) const {
  bin.places.erase(std::ranges::lower_bound(bin.places, place));
  bin.cost -= packing_.Cost(lengths_[place]);
  bin.tokens -= lengths_[place];
}

bool Packer::Fits(double tokens) const {
  return packing_.max_tokens == 0 || tokens <= static_cast<double>(packing_.max_tokens);
}

}  // namespace varibatch
