#include "core/kernel/embedding.h"

#include <gtest/gtest.h>

#include "tests/core/fixtures.h"

namespace varibatch {
namespace {

// Rows lie at `spread` on either side of `offset`, so that is their centred length.
double CentredScale(float offset, float spread) {
  Matrix features = Matrix::Zeros(20'000, 1);
  for (Index row = 0; row < features.rows; ++row) {
    features.Row(row)[0] = row % 2 == 0 ? offset + spread : offset - spread;
  }
  Workshop shop;
  return Embedding(Dataset::Create(std::move(features), {}), true, false, shop.computation).scale();
}

TEST(Embedding, TheCentredScaleIsExactAtAnyOffsetAndBesideAPowerOfTwo) {
  for (const float offset : {0.0F, 77.0F, 3'000'001.0F, 9'999'991.0F, 16'000'003.0F}) {
    EXPECT_EQ(CentredScale(offset, 0), 1) << offset;
    EXPECT_EQ(CentredScale(offset, 1), 0.5) << offset;
    EXPECT_EQ(CentredScale(offset, 3), 0.25) << offset;
    EXPECT_EQ(CentredScale(offset, 4), 0.125) << offset;
  }
  EXPECT_EQ(CentredScale(0, std::nextafter(1.0F, 0.0F)), 1);
}

}  // namespace
}  // namespace varibatch
