#pragma once

#include <string>

#include "client/reference/train/served_rows.h"
#include "client/reference/train/task.h"
#include "varibatch/client.h"

namespace varibatch::cli {

// The server's copy of the rows that a trainer holds. A trainer that took indices into any other
// data would silently train on the wrong rows, so the content is always checked.
class ServedDataset {
 public:
  // With no name, finds a dataset of the same content, or else uploads one for its own lifetime.
  // A named one may also be the whole of which the task's training rows are some.
  ServedDataset(client::Client client, const train::Task& task, std::string name);
  ServedDataset(const ServedDataset&) = delete;
  ServedDataset& operator=(const ServedDataset&) = delete;
  ~ServedDataset();

  const train::ServedRows& rows() const { return rows_; }

 private:
  client::Client client_;
  train::ServedRows rows_;
  bool uploaded_ = false;
};

}  // namespace varibatch::cli
