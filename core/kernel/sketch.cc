#include "core/kernel/sketch.h"

#include <cmath>

#include "core/simd/vectors.h"

namespace varibatch {

static_assert(PackedRow::kSize == Projection::kMostAxes);

void Sketch::ChooseGrid(const Projection& projection, Index rows) {
  const Index count = std::min<Index>(rows, 8192);
  std::array<double, PackedRow::kSize> sums{};
  std::array<double, PackedRow::kSize> squares{};
  projection.ForEachBlockOfSample(count, [&](const Projection::Block& block) {
    for (Index i = 0; i < block.count * dimensions_; ++i) {
      sums[i % dimensions_] += block.coordinates[i];
      squares[i % dimensions_] += double{block.coordinates[i]} * block.coordinates[i];
    }
  });
  centres_ = Buffer<float>(PackedRow::kSize);
  spreads_ = Buffer<float>(PackedRow::kSize);
  for (Index t = 0; t < PackedRow::kSize; ++t) {
    const double mean = sums[t] / count;
    centres_[t] = static_cast<float>(mean);
    spreads_[t] = static_cast<float>(std::sqrt(std::max(0.0, squares[t] / count - mean * mean)));
  }
  // A coordinate that the sample never saw vary must not take a row's whole reach when it does.
  const float least = std::max(1e-10F, std::ranges::max(spreads_) / 32);
  for (float& spread : spreads_) spread = std::max(spread, least);
}

Sketch Sketch::Build(const RowVectors& vectors, Computation& computation, Form form) {
  const Projection projection(vectors, computation);
  Sketch sketch;
  const Index size = sketch.dimensions_ = projection.dimensions();
  if (form == Form::kPacked &&
      size * sizeof(float) + sizeof(Projection::Lengths) > sizeof(PackedRow)) {
    sketch.packed_ = Buffer<PackedRow>(vectors.rows);
    sketch.ChooseGrid(projection, vectors.rows);
    projection.ForEachBlock(computation, [&](const Projection::Block& block) {
      Room padded{};
      for (Index i = 0; i < block.count; ++i) {
        std::copy_n(block.coordinates + i * size, size, padded.data());
        sketch.packed_[block.first + i] =
            Pack(padded.data(), projection.Measure(block, i).tail, sketch.grid());
      }
    });
    return sketch;
  }
  sketch.coordinates_ = Buffer<float>(vectors.rows, size);
  sketch.lengths_ = Buffer<Projection::Lengths>(vectors.rows);
  projection.ForEachBlock(computation, [&](const Projection::Block& block) {
    std::copy_n(block.coordinates, block.count * size, &sketch.coordinates_[block.first * size]);
    for (Index i = 0; i < block.count; ++i) {
      sketch.lengths_[block.first + i] = projection.Measure(block, i);
    }
  });
  return sketch;
}

std::shared_ptr<const Sketch> Sketch::Of(const Embedding& embedding, Computation& computation,
                                         Form form) {
  return computation.Share({embedding, form},
                           [&] { return Build(RowVectors::Of(embedding), computation, form); });
}

Projection::Lengths Sketch::LengthsOf(Index row) const {
  if (packed_.empty()) return lengths_[row];
  Room room;
  const float tail = Unpack(packed_[row], grid(), room.data());
  return {Dot(room.data(), room.data(), dimensions_) + tail * tail, tail};
}

Points<float> Sketch::Gather(const Dataset& dataset, std::span<const Index> rows) const {
  constexpr Index kAhead = 8;
  Points<float> points(std::ssize(rows), dimensions_);
  Room room;
  for (Index i = 0; i < points.count(); ++i) {
    if (i + kAhead < points.count()) {
      PrefetchRow(rows[i + kAhead]);
      if (packed_.empty()) __builtin_prefetch(&lengths_[rows[i + kAhead]]);
    }
    points.panels.Set(i, Row(rows[i], room));
    points.half_norms[i] = LengthsOf(rows[i]).squared / 2;
    points.classes[i] = static_cast<float>(dataset.ClassOf(rows[i]));
  }
  return points;
}

}  // namespace varibatch
