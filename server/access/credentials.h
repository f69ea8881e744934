#pragma once

#include <array>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "server/access/security.h"
#include "server/access/tokens.h"

namespace varibatch::server {

// The contents of the files that the security flags name.
struct Credentials {
  // PEM text, or empty.
  std::string server_cert;
  std::string server_key;
  std::string client_ca;
  Tokens tokens;
};

// Follows the files as they are replaced. Any thread may read it, and one may refresh it.
class CredentialFiles {
 public:
  // Refuses files that could not work, before gRPC fails on them with less to say.
  explicit CredentialFiles(Security files);

  std::shared_ptr<const Credentials> current() const;

  // To be called about once a second. It takes up a change when it has read the same twice, since a
  // file may be half written, and then returns true. Files that could not work are logged.
  bool Refresh();

 private:
  // Of the certificate, the key, the clients' authority and the tokens.
  using Texts = std::array<std::string, 4>;

  Texts Read() const;
  std::shared_ptr<const Credentials> Parse(const Texts& texts) const;

  const Security files_;
  Texts in_use_;
  Texts last_read_;
  std::string last_complaint_;
  mutable absl::Mutex mutex_;
  std::shared_ptr<const Credentials> current_ ABSL_GUARDED_BY(mutex_);
};

// The whole of a small file. An error begins with the file's name.
std::string ReadTextFile(const std::filesystem::path& path);

// Warns if `address` reaches beyond this machine without the means to keep strangers out.
void WarnIfExposed(const std::string& address, const Credentials& credentials);

}  // namespace varibatch::server
