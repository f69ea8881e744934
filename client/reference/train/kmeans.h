#pragma once

#include "client/reference/train/model.h"
#include "core/base/random.h"

namespace varibatch::train {

// The model for features without labels. A row's loss is half its squared distance to the nearest
// centre. Metrics give that as a share of what one centre at the mean would leave.
class KMeans : public Model {
 public:
  KMeans(const Task& task, Index clusters, Random random);

  void Gradient(Batch batch, std::span<float> gradient) override;
  Metrics Evaluate() override;
  void Save(const std::filesystem::path& folder) const override;

 private:
  struct Nearest {
    Index offset;
    float squared_distance;
  };

  // Leaves the standardised row in point_.
  Nearest NearestCenter(const Dataset& data, Index row);
  double LossOn(const Dataset& data);

  const Task& task_;
  Buffer<float> point_;
};

}  // namespace varibatch::train
