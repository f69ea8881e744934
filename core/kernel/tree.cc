#include "core/kernel/tree.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/data/grouping.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Some consecutive positions, and the boundaries between strata that fall among them.
struct Node {
  bool splits() const { return first_cut < last_cut && rows.size() > 1; }

  const TreeGroup* group = nullptr;
  std::span<Index> rows;
  Index mass_before = 0;
  Index first_cut = 0;
  Index last_cut = 0;
};

// By power iteration on evenly spaced rows.
std::vector<float> LeadingDirection(const Sketch& sketch, std::span<const Index> rows) {
  constexpr int kIterations = 8;
  const Index width = sketch.dimensions();
  const Index count = std::min<Index>(std::ssize(rows), 512);
  std::vector<float> sample(count * width);
  std::vector<float> mean(width);
  Sketch::Room room;
  for (Index i = 0; i < count; ++i) {
    std::copy_n(sketch.Row(rows[i * std::ssize(rows) / count], room), width, &sample[i * width]);
    AddScaled(&sample[i * width], 1 / static_cast<float>(count), width, mean.data());
  }
  std::vector<float> direction(width);
  float farthest = 0;
  for (float* x = sample.data(); x < sample.data() + sample.size(); x += width) {
    AddScaled(mean.data(), -1, width, x);
    if (const float squared = Dot(x, x, width); squared > farthest) {
      farthest = squared;
      direction.assign(x, x + width);
    }
  }
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    std::vector<float> next(width);
    for (const float* x = sample.data(); x < sample.data() + sample.size(); x += width) {
      AddScaled(x, Dot(x, direction.data(), width), width, next.data());
    }
    const float length = std::sqrt(Dot(next.data(), next.data(), width));
    if (length == 0) break;
    for (Index t = 0; t < width; ++t) direction[t] = next[t] / length;
  }
  return direction;
}

// A row takes 31 bits, so while a node is split the upper half of each Index is free. It holds the
// row's key, as an integer in the keys' order.
constexpr Index kRowBits = 0x7FFF'FFFF;
constexpr Index kGoesBack = 0x8000'0000;

uint32_t KeyOf(Index keyed) { return static_cast<uint64_t>(keyed) >> 32; }

void AttachKeys(const Sketch& sketch, std::span<Index> rows) {
  constexpr Index kAhead = 24;
  const std::vector<float> direction = LeadingDirection(sketch, rows);
  Sketch::Room room;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (i + kAhead < std::ssize(rows)) sketch.PrefetchRow(rows[i + kAhead]);
    // Adding zero turns -0 into 0.
    const auto bits = std::bit_cast<uint32_t>(
        Dot(sketch.Row(rows[i], room), direction.data(), sketch.dimensions()) + 0.0F);
    rows[i] |= static_cast<Index>(uint64_t{bits >> 31 != 0 ? ~bits : bits | 1U << 31} << 32);
  }
}

// The key that has so many before it in order, and how many of those equal it. It is found a byte
// at a time.
std::pair<uint32_t, Index> KeyAfter(std::span<const Index> keyed, Index count) {
  uint64_t found = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    std::array<Index, 256> counts{};
    for (const Index each : keyed) {
      const uint64_t leading = KeyOf(each) >> shift;
      if (leading >> 8 == found) ++counts[leading & 255];
    }
    uint64_t byte = 0;
    while (counts[byte] <= count) count -= counts[byte++];
    found = found << 8 | byte;
  }
  return {found, count};
}

// Moves the `count` rows with the least keys to the front, and drops the keys. Both sides stay in
// order, which keeps later passes over the sketch sequential.
void MoveLeastForward(std::span<Index> keyed, Index count) {
  auto [threshold, ties] =
      count < std::ssize(keyed) ? KeyAfter(keyed, count) : std::pair(UINT32_MAX, count);
  for (Index& each : keyed) {
    const bool least = KeyOf(each) == threshold ? ties-- > 0 : KeyOf(each) < threshold;
    each = (each & kRowBits) | (least ? 0 : kGoesBack);
  }
  // Each row is now written to the upper half of its new place.
  Index front = 0;
  for (Index i = 0; i < std::ssize(keyed); ++i) {
    const Index back = (keyed[i] & kGoesBack) >> 31;
    keyed[front + back * (count + i - 2 * front)] |= (keyed[i] & kRowBits) << 32;
    front += 1 - back;
  }
  for (Index& each : keyed) each >>= 32;
}

Index MassOf(std::span<const Index> masses, std::span<const Index> rows) {
  if (masses.empty()) return std::ssize(rows);
  const auto add = [&](Index sum, Index row) { return sum + masses[row]; };
  return std::accumulate(rows.begin(), rows.end(), Index{0}, add);
}

Node RootOf(const TreeGroup& group, std::span<Index> rows, Index mass_before) {
  const auto cuts_up_to = [&](Index mass) {
    return static_cast<Index>(static_cast<__int128_t>(mass) * group.strata / group.total) + 1;
  };
  return {&group, rows, mass_before, cuts_up_to(mass_before),
          cuts_up_to(mass_before + MassOf(group.masses, rows) - 1)};
}

// How many rows, in order of key, come nearest to a mass.
Index CountWithin(std::span<const Index> masses, std::span<const Index> keyed, Index mass) {
  if (masses.empty()) return std::clamp<Index>(mass, 0, std::ssize(keyed));
  Buffer<Index> order = Iota(std::ssize(keyed));
  std::ranges::sort(order, {}, [&](Index i) { return std::pair(KeyOf(keyed[i]), i); });
  const auto mass_at = [&](Index place) { return masses[keyed[order[place]] & kRowBits]; };
  Index count = 0;
  while (count < order.size() && mass > mass_at(count) / 2) mass -= mass_at(count++);
  return count;
}

// At the middle boundary. Different nodes can be split at the same time.
void Split(const Sketch& sketch, const Node& node, Node& left, Node& right) {
  const TreeGroup& group = *node.group;
  const Index cut = (node.first_cut + node.last_cut) / 2;
  const Index wanted =
      static_cast<Index>(static_cast<__int128_t>(group.total) * cut / group.strata) -
      node.mass_before;
  AttachKeys(sketch, node.rows);
  const Index count = CountWithin(group.masses, node.rows, wanted);
  MoveLeastForward(node.rows, count);
  left = {&group, node.rows.first(count), node.mass_before, node.first_cut, cut};
  right = {&group, node.rows.subspan(count), node.mass_before + MassOf(group.masses, left.rows),
           cut + 1, node.last_cut};
}

std::vector<std::span<Index>> GroupByClass(const Dataset& dataset, std::span<Index> rows) {
  const auto class_of = [&](Index row) { return dataset.ClassOf(row); };
  SortByCode(rows, dataset.labels.classes, dataset.labels.class_count());
  return RunsOf(rows, class_of);
}

void Grow(const Sketch& sketch, std::vector<Node> level, Computation& computation) {
  while (!level.empty()) {
    std::vector<Node> next(2 * level.size());
    const Index count = std::ssize(level);
    computation.ParallelFor("stratifying", count, CeilDiv(count, 64), [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        if (level[i].splits()) Split(sketch, level[i], next[2 * i], next[2 * i + 1]);
      }
    });
    std::erase_if(next, [](const Node& node) { return !node.splits(); });
    level = std::move(next);
  }
}

}  // namespace

void OrderByTree(const Sketch& sketch, Index strata, std::span<Index> rows,
                 Computation& computation) {
  const TreeGroup all{rows, {}, std::ssize(rows), strata};
  OrderGroupsByTree(sketch, {&all, 1}, computation);
}

void OrderGroupsByTree(const Sketch& sketch, std::span<const TreeGroup> groups,
                       Computation& computation) {
  std::vector<Node> level;
  for (const TreeGroup& group : groups)
    level.push_back(RootOf(group, group.rows, group.mass_before));
  Grow(sketch, std::move(level), computation);
}

void OrderByTree(const Kernel& kernel, Sketch::Form form, std::span<const Index> masses,
                 Index strata, std::span<Index> rows, Computation& computation) {
  const TreeGroup all{rows, masses, MassOf(masses, rows), strata};
  OrderGroupsByTree(kernel, form, {&all, 1}, computation);
}

void OrderGroupsByTree(const Kernel& kernel, Sketch::Form form, std::span<const TreeGroup> groups,
                       Computation& computation) {
  std::vector<Node> level;
  for (const TreeGroup& group : groups) {
    Index mass = group.mass_before;
    for (const std::span<Index> root : kernel.uses_labels()
                                           ? GroupByClass(kernel.dataset(), group.rows)
                                           : std::vector{group.rows}) {
      level.push_back(RootOf(group, root, mass));
      mass += MassOf(group.masses, root);
    }
  }
  // Only now, so that the sketch and the memory for sorting by class are not needed at once.
  Grow(*Sketch::Of(kernel.ForDistances(computation).embedding(), computation, form),
       std::move(level), computation);
}

}  // namespace varibatch
