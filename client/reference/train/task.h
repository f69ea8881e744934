#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/reference/train/rows.h"

namespace varibatch::train {

// Rows, and for an embedding model the partner of each.
struct Examples {
  std::shared_ptr<const Dataset> data;
  std::shared_ptr<const Dataset> partners{};
};

// Rows of one dataset, each list in ascending order.
struct Split {
  std::vector<Index> training;
  std::vector<Index> held_out{};
};

// Holds out a random share of each class among `rows`, but never a class's last row.
Split HoldOut(const Dataset& data, std::span<const Index> rows, double share);

// The rows to train on, which batches index, and any that are held out.
struct Task {
  // `held_out` may be empty. It must have the same columns, and no label that `training` lacks.
  Task(Examples training, Examples held_out);
  // `test` stands in for the held-out rows if there are none.
  static Task Of(const Examples& all, Split split, Examples test = {});

  std::shared_ptr<const Dataset> train;
  std::shared_ptr<const Dataset> test;
  std::shared_ptr<const Dataset> train_partners;
  std::shared_ptr<const Dataset> test_partners;
  // For each class of `test`, the class of `train` with the same label.
  std::vector<int32_t> train_class_of;
  Standardizer standardizer;
  // If `train` is only some rows of a dataset: its content id, and their numbers in it.
  std::string whole_id;
  std::vector<Index> rows_in_whole;
};

}  // namespace varibatch::train
