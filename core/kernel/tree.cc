#include "core/kernel/tree.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/kernel/sketch.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Some consecutive positions, and the boundaries between strata that fall among them.
struct Node {
  bool splits() const { return first_cut < last_cut && rows.size() > 1; }

  std::span<Index> rows;
  Index mass_before = 0;
  Index first_cut = 0;
  Index last_cut = 0;
};

// By power iteration on evenly spaced rows.
std::vector<float> LeadingDirection(const Sketch& sketch, std::span<const Index> rows) {
  constexpr int kIterations = 8;
  const Index width = sketch.dimensions;
  const Index count = std::min<Index>(std::ssize(rows), 512);
  std::vector<float> sample(count * width);
  std::vector<float> mean(width);
  for (Index i = 0; i < count; ++i) {
    std::copy_n(sketch.Row(rows[i * std::ssize(rows) / count]), width, &sample[i * width]);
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

// A node's part of the tree's working memory, a place for each of its rows.
struct Scratch {
  std::span<float> keys;
  std::span<float> sorted;
  std::span<Index> rest;
};

// Moves the `count` rows with the least keys to the front. Both sides stay in order, which keeps
// later passes over the sketch sequential.
void MoveLeastForward(std::span<Index> rows, const Scratch& scratch, Index count) {
  if (count == std::ssize(rows)) return;
  const auto [keys, sorted, rest] = scratch;
  std::ranges::copy(keys, sorted.begin());
  std::ranges::nth_element(sorted, sorted.begin() + count);
  const float threshold = sorted[count];
  Index ties = count - std::ranges::count_if(keys, [&](float key) { return key < threshold; });
  Index front = 0;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    const bool least = keys[i] < threshold || (keys[i] == threshold && ties-- > 0);
    rest[i - front] = rows[front] = rows[i];
    front += least ? 1 : 0;
  }
  std::copy_n(rest.data(), std::ssize(rows) - count, &rows[count]);
}

class Tree {
 public:
  Tree(const Sketch& sketch, std::span<const Index> masses, Index strata, std::span<Index> rows)
      : sketch_(sketch),
        masses_(masses),
        strata_(strata),
        total_(MassOf(rows)),
        rows_(rows),
        keys_(std::ssize(rows)),
        sorted_(std::ssize(rows)),
        rest_(std::ssize(rows)) {}

  Node Root(std::span<Index> rows, Index mass_before) const {
    const auto cuts_up_to = [&](Index mass) {
      return static_cast<Index>(static_cast<__int128_t>(mass) * strata_ / total_) + 1;
    };
    return {rows, mass_before, cuts_up_to(mass_before), cuts_up_to(mass_before + MassOf(rows) - 1)};
  }

  Index MassOf(std::span<const Index> rows) const {
    if (masses_.empty()) return std::ssize(rows);
    const auto add = [&](Index sum, Index row) { return sum + masses_[row]; };
    return std::accumulate(rows.begin(), rows.end(), Index{0}, add);
  }

  // Splits at the middle boundary. Different nodes can be split at the same time.
  void Split(const Node& node, Node& left, Node& right) {
    const Index cut = (node.first_cut + node.last_cut) / 2;
    const Index wanted =
        static_cast<Index>(static_cast<__int128_t>(total_) * cut / strata_) - node.mass_before;
    const Index first = node.rows.data() - rows_.data();
    const Index last = first + std::ssize(node.rows);
    const Scratch scratch{keys_.Slice(first, last), sorted_.Slice(first, last),
                          rest_.Slice(first, last)};
    Project(node.rows, scratch.keys);
    const Index count = CountWithin(node.rows, scratch.keys, wanted);
    MoveLeastForward(node.rows, scratch, count);
    left = {node.rows.first(count), node.mass_before, node.first_cut, cut};
    right = {node.rows.subspan(count), node.mass_before + MassOf(left.rows), cut + 1,
             node.last_cut};
  }

 private:
  void Project(std::span<const Index> rows, std::span<float> keys) const {
    constexpr Index kAhead = 24;
    const std::vector<float> direction = LeadingDirection(sketch_, rows);
    for (Index i = 0; i < std::ssize(rows); ++i) {
      if (i + kAhead < std::ssize(rows)) sketch_.PrefetchRow(rows[i + kAhead]);
      keys[i] = Dot(sketch_.Row(rows[i]), direction.data(), sketch_.dimensions);
    }
  }

  // How many rows, in order of key, come nearest to a mass.
  Index CountWithin(std::span<const Index> rows, std::span<const float> keys, Index mass) const {
    if (masses_.empty()) return std::clamp<Index>(mass, 0, std::ssize(rows));
    Buffer<Index> order = Iota(std::ssize(rows));
    std::ranges::sort(order, {}, [&](Index i) { return std::pair(keys[i], i); });
    Index count = 0;
    while (count < order.size() && mass > masses_[rows[order[count]]] / 2) {
      mass -= masses_[rows[order[count++]]];
    }
    return count;
  }

  const Sketch& sketch_;
  std::span<const Index> masses_;
  Index strata_;
  Index total_;
  std::span<Index> rows_;
  // Allocated once, because the system would clear new pages for every large split.
  Buffer<float> keys_;
  Buffer<float> sorted_;
  Buffer<Index> rest_;
};

std::vector<std::span<Index>> GroupByClass(const Dataset& dataset, std::span<Index> rows) {
  std::vector<Index> next(dataset.labels.class_count() + 1);
  for (const Index row : rows) ++next[dataset.ClassOf(row) + 1];
  std::vector<std::span<Index>> groups;
  for (size_t c = 0; c + 1 < next.size(); ++c) {
    if (next[c + 1] > 0) groups.push_back(rows.subspan(next[c], next[c + 1]));
    next[c + 1] += next[c];
  }
  for (const Index row : Buffer<Index>::CopyOf(rows)) rows[next[dataset.ClassOf(row)]++] = row;
  return groups;
}

}  // namespace

void OrderByTree(const Kernel& kernel, std::span<const Index> masses, Index strata,
                 std::span<Index> rows, Job& job) {
  const auto sketch = Sketch::Of(kernel.ForDistances(job).embedding(), job);
  Tree tree(*sketch, masses, strata, rows);
  std::vector<Node> level;
  Index mass = 0;
  for (const std::span<Index> group :
       kernel.uses_labels() ? GroupByClass(kernel.dataset(), rows) : std::vector{rows}) {
    level.push_back(tree.Root(group, mass));
    mass += tree.MassOf(group);
  }
  while (!level.empty()) {
    std::vector<Node> next(2 * level.size());
    const Index count = std::ssize(level);
    job.ParallelFor("stratifying", count, CeilDiv(count, 64), [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        if (level[i].splits()) tree.Split(level[i], next[2 * i], next[2 * i + 1]);
      }
    });
    std::erase_if(next, [](const Node& node) { return !node.splits(); });
    level = std::move(next);
  }
}

}  // namespace varibatch
