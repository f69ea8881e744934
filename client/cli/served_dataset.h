#pragma once

#include <string>

#include "core/data/dataset.h"
#include "varibatch/client.h"

namespace varibatch::cli {

// The server's copy of the rows that a trainer holds. A trainer that took indices into any other
// data would silently train on the wrong rows, so the content is always checked.
class ServedDataset {
 public:
  // With no name, finds a dataset of the same content, or else uploads one for its own lifetime.
  ServedDataset(client::Client client, const Dataset& data, std::string name);
  ServedDataset(const ServedDataset&) = delete;
  ServedDataset& operator=(const ServedDataset&) = delete;
  ~ServedDataset();

  const std::string& name() const { return name_; }

 private:
  client::Client client_;
  std::string name_;
  bool uploaded_ = false;
};

}  // namespace varibatch::cli
