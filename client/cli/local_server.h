#pragma once

#include <sys/types.h>

#include <string>

namespace varibatch::cli {

// Runs the varibatch-server that lies beside this program, on a socket that only this user can
// reach. It ends with this object, or with the process. Create it before any use of gRPC, which
// cannot be forked.
class LocalServer {
 public:
  LocalServer();
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  const std::string& address() const { return address_; }

 private:
  std::string folder_ = "/tmp/varibatch-XXXXXX";
  pid_t process_ = 0;
  std::string address_;
};

}  // namespace varibatch::cli
