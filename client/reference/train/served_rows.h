#pragma once

#include <span>
#include <string>

#include "core/data/matrix.h"
#include "varibatch/v1/service.pb.h"

namespace varibatch::train {

// Where a server has a task's training rows. Its dataset may hold others too.
struct ServedRows {
  std::string dataset;
  // If it does: how many rows it has, and each training row's number there, in ascending order.
  Index dataset_rows = 0;
  std::span<const Index> numbers{};

  // Asks for batches of the training rows alone.
  v1::StreamBatchesRequest Request(const v1::SamplerSpec& spec) const;
  // Numbered as the task's rows. Its parts are too.
  v1::Batch Renumbered(v1::Batch batch) const;
  // Given a row for each training row, a row for each of the dataset's. The others are zero.
  Matrix Spread(Matrix rows) const;
};

}  // namespace varibatch::train
