#pragma once

#include <grpcpp/support/status_code_enum.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace varibatch::client {

// A failed call, or options that no call can be made with.
class Error : public std::runtime_error {
 public:
  Error(grpc::StatusCode code, const std::string& message, std::string reason = "")
      : std::runtime_error(message), code_(code), reason_(std::move(reason)) {}

  grpc::StatusCode code() const { return code_; }
  // The server's machine-readable cause, such as "DATASET_NOT_FOUND". Empty if it gave none.
  const std::string& reason() const { return reason_; }

 private:
  grpc::StatusCode code_;
  std::string reason_;
};

}  // namespace varibatch::client
