#include "core/methods/repulsive/coded_rows.h"

#include "core/base/memory_budget.h"
#include "core/kernel/projection.h"

namespace varibatch {
namespace {

static_assert(DartCode::kCoordinates == Projection::kMostAxes);

Index RestBytes(const RowVectors& vectors, const Projection& projection) {
  // The product of two longer rests could overflow.
  constexpr Index kMostColumns = 1 << 16;
  if (projection.is_whole() || vectors.dimensions > kMostColumns) return 0;
  const Index bytes = RoundUp(vectors.dimensions, 64);
  const MemoryBudget& budget = MemoryBudget::Global();
  return vectors.rows * bytes <= (budget.limit() - budget.used()) / 2 ? bytes : 0;
}

CodedRows Encode(const RowVectors& vectors, Computation& computation) {
  const Projection projection(vectors, computation);
  const Index width = vectors.dimensions;
  const Index size = projection.dimensions();
  CodedRows coded{CeilDiv(size, 2), RestBytes(vectors, projection), {}};
  coded.bytes = Buffer<std::byte>(vectors.rows, coded.stride());
  Panels<float> back(coded.rest_bytes > 0 ? width : 0, size);
  for (Index t = 0; t < back.count(); ++t) {
    for (Index axis = 0; axis < size; ++axis) back.at(t, axis) = projection.axes().at(axis, t);
  }
  projection.ForEachBlock(computation, [&](const Projection::Block& block) {
    Buffer<float> projected(block.count, back.padded());
    Products<float>({block.coordinates, size}, block.count, back, projected.data());
    for (Index i = 0; i < block.count; ++i) {
      auto& code = *reinterpret_cast<DartCode*>(&coded.bytes[(block.first + i) * coded.stride()]);
      const auto [squared, tail] = projection.Measure(block, i);
      EncodeCoordinates(block.coordinates + i * size, size, squared, tail, code);
      if (coded.rest_bytes == 0) continue;
      EncodeRest(block.rows + i * width, &projected[i * back.padded()], width, coded.rest_bytes,
                 code);
    }
  });
  return coded;
}

}  // namespace

std::shared_ptr<const CodedRows> CodedRows::Of(const Embedding& embedding,
                                               Computation& computation) {
  return computation.Share({embedding},
                           [&] { return Encode(RowVectors::Of(embedding), computation); });
}

}  // namespace varibatch
