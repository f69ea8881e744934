#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/data/attribute.h"
#include "core/steps/packing.h"

namespace varibatch {

// How each rank's rows are cut into parts.
struct MicroBatches {
  static constexpr Index kMost = 4096;

  // `parts` equal ones. Refuses a number that does not divide the rank's rows.
  static MicroBatches Equal(Index parts, Index rank_rows);
  // Equal ones that cut none of a global batch's interleaved `groups`, or a refusal.
  static MicroBatches OfGroups(Index parts, Index rank_rows, Index world_size, Index groups);
  // Parts of at most `max_tokens`: `parts` of them, or else the fewest that always suffice.
  // `bounds` has one length for each place of a sorted global batch, which no row there exceeds.
  static MicroBatches Within(Index max_tokens, std::optional<Index> parts, const Attribute& length,
                             std::span<const double> bounds, Index world_size);

  // Packs: `parts` on each rank, or else the fewest that always keep to packing.max_tokens.
  static MicroBatches Packed(Packing packing, std::optional<Index> parts, const Attribute& length,
                             std::span<const double> bounds, Index world_size);

  // The most rows that one rank can get.
  Index MostRows(Index batch_size, Index world_size) const {
    return packing ? batch_size - (world_size - 1) : batch_size / world_size;
  }
  // What it takes to cut or pack so many rows.
  Index WorkBytes(Index rows) const {
    if (packing) return 64 * rows + 256 * packing->bins;
    return length == nullptr ? 0 : rows * (32 + 4 * count);
  }

  // 0 for none.
  Index count = 0;
  // Both are set if the parts may be unequal.
  const Attribute* length = nullptr;
  Index max_tokens = 0;
  // Part j has a rank's rows j, j + count, j + 2 count... and not a run of them.
  bool interleaved = false;
  // Every rank cuts where rank 0 does. Its rows are the longest, so the others' fit too.
  bool aligned = false;
  // If set, the ranks share the rows by it, and nothing is cut.
  std::optional<Packing> packing = std::nullopt;
};

// Finds the parts of one rank's batches. Keeps its memory between them. For one thread.
//
// A part from place i up to j of rows that are sorted longest first has the padded size
// (j - i) * length[i]. The least sum over p parts that end at j is a dynamic programme. That cost
// is a Monge array, so the best start never falls as j rises, and halving the range of j solves
// each p in n log n.
class PartCutter {
 public:
  explicit PartCutter(MicroBatches parts) : parts_(std::move(parts)) {}

  // Where each part ends, valid until the next call. No part is empty.
  std::span<const Index> Cut(std::span<const Index> rows);

 private:
  // Both ends are included.
  struct Places {
    Index first;
    Index last;
  };

  void CutForLeastPadding();
  void Extend(Index part, Places ends, Places starts);

  MicroBatches parts_;
  std::vector<double> lengths_;
  // By end: the earliest start that keeps a part within max_tokens.
  std::vector<Index> earliest_;
  // By end: the least padded size with the parts so far, and with one more.
  std::vector<double> before_;
  std::vector<double> after_;
  // By part and end.
  std::vector<int32_t> best_starts_;
  std::vector<Index> ends_;
};

}  // namespace varibatch
