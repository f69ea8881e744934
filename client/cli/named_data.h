#pragma once

#include <optional>
#include <string>

#include "client/cli/flags.h"
#include "client/cli/local_server.h"
#include "varibatch/client.h"

namespace varibatch::cli {

// What a command's argument names: a server's dataset, or a file. A file is sent to a server of the
// command's own, whatever server is named.
class NamedData {
 public:
  NamedData(const client::Options& options, const DataFlags& flags);

  const client::Client& client() const { return *client_; }
  const std::string& dataset() const { return dataset_; }

 private:
  std::optional<LocalServer> server_;
  std::optional<client::Client> client_;
  std::string dataset_;
};

}  // namespace varibatch::cli
