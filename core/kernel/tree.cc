#include "core/kernel/tree.h"

#include <algorithm>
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

class Tree {
 public:
  Tree(const Sketch& sketch, std::span<Index> rows)
      : sketch_(sketch),
        rows_(rows),
        keys_(std::ssize(rows)),
        sorted_(std::ssize(rows)),
        rest_(std::ssize(rows)) {}

  // Splits at the middle boundary. Different nodes can be split at the same time.
  void Split(const Node& node, Node& left, Node& right) {
    const TreeGroup& group = *node.group;
    const Index cut = (node.first_cut + node.last_cut) / 2;
    const Index wanted =
        static_cast<Index>(static_cast<__int128_t>(group.total) * cut / group.strata) -
        node.mass_before;
    const Index first = node.rows.data() - rows_.data();
    const Index last = first + std::ssize(node.rows);
    const Scratch scratch{keys_.Slice(first, last), sorted_.Slice(first, last),
                          rest_.Slice(first, last)};
    Project(node.rows, scratch.keys);
    const Index count = CountWithin(group.masses, node.rows, scratch.keys, wanted);
    MoveLeastForward(node.rows, scratch, count);
    left = {&group, node.rows.first(count), node.mass_before, node.first_cut, cut};
    right = {&group, node.rows.subspan(count), node.mass_before + MassOf(group.masses, left.rows),
             cut + 1, node.last_cut};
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
  static Index CountWithin(std::span<const Index> masses, std::span<const Index> rows,
                           std::span<const float> keys, Index mass) {
    if (masses.empty()) return std::clamp<Index>(mass, 0, std::ssize(rows));
    Buffer<Index> order = Iota(std::ssize(rows));
    std::ranges::sort(order, {}, [&](Index i) { return std::pair(keys[i], i); });
    Index count = 0;
    while (count < order.size() && mass > masses[rows[order[count]]] / 2) {
      mass -= masses[rows[order[count++]]];
    }
    return count;
  }

  const Sketch& sketch_;
  std::span<Index> rows_;
  // Allocated once, because the system would clear new pages for every large split.
  Buffer<float> keys_;
  Buffer<float> sorted_;
  Buffer<Index> rest_;
};

std::vector<std::span<Index>> GroupByClass(const Dataset& dataset, std::span<Index> rows) {
  const auto class_of = [&](Index row) { return dataset.ClassOf(row); };
  SortByCode(rows, dataset.labels.classes, dataset.labels.class_count());
  return RunsOf(rows, class_of);
}

void Grow(Tree& tree, std::vector<Node> level, Job& job) {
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

}  // namespace

void OrderByTree(const Sketch& sketch, Index strata, std::span<Index> rows, Job& job) {
  const TreeGroup all{rows, {}, std::ssize(rows), strata};
  Tree tree(sketch, rows);
  Grow(tree, {RootOf(all, rows, 0)}, job);
}

void OrderByTree(const Kernel& kernel, std::span<const Index> masses, Index strata,
                 std::span<Index> rows, Job& job) {
  const TreeGroup all{rows, masses, MassOf(masses, rows), strata};
  OrderGroupsByTree(kernel, {&all, 1}, rows, job);
}

void OrderGroupsByTree(const Kernel& kernel, std::span<const TreeGroup> groups,
                       std::span<Index> rows, Job& job) {
  const auto sketch = Sketch::Of(kernel.ForDistances(job).embedding(), job);
  Tree tree(*sketch, rows);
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
  Grow(tree, std::move(level), job);
}

}  // namespace varibatch
