#pragma once

#include <memory>
#include <vector>

#include "client/reference/train/rows.h"

namespace varibatch::train {

// The rows to train on, which batches index, and any that are held out.
struct Task {
  // `held_out` may be null. It must have the same columns, and no label that `training` lacks.
  Task(std::shared_ptr<const Dataset> training, std::shared_ptr<const Dataset> held_out);

  // Holds out a random share of each class, but never a class's last row.
  static Task HoldOut(std::shared_ptr<const Dataset> data, double share);

  std::shared_ptr<const Dataset> train;
  std::shared_ptr<const Dataset> test;
  // For each class of `test`, the class of `train` with the same label.
  std::vector<int32_t> train_class_of;
  Standardizer standardizer;
};

}  // namespace varibatch::train
