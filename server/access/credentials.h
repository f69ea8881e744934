#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "server/access/certificates.h"
#include "server/access/tokens.h"

namespace varibatch::server {

// What a call shows of itself.
struct Caller {
  std::string authorization;
  // With mutual TLS, its certificates in PEM form.
  std::string chain;
};

// The contents of the files that the security flags name.
struct Credentials {
  // Throws kUnauthenticated.
  Rights Admit(const Caller& caller) const;

  Certificates certificates;
  Tokens tokens;
  // What the file of clients' authorities holds, once it has changed. A connection may have been
  // made under one that is no longer trusted.
  std::optional<std::string> new_authorities{};
};

// Follows the files as they are replaced. Any thread may read it, and one may refresh it.
class CredentialFiles {
 public:
  // Refuses files that could not work. Makes the default token if that is needed and absent.
  explicit CredentialFiles(Security files);

  std::shared_ptr<const Credentials> current() const;

  // To be called about once a second. Returns whether it took up a change, for which it waits to
  // read the same twice, since a file may be half written. Certificates that could not work are
  // logged and left out. So are such tokens, but the file's old ones never stay.
  bool Refresh();

 private:
  // An unreadable file has no text, and is named in `fault`.
  struct Texts {
    bool operator==(const Texts&) const = default;

    Certificates certificates;
    std::string tokens;
    std::string fault;
  };

  Texts Read() const;
  Credentials Parse(const Texts& texts, const Credentials& before, std::string& fault) const;

  Security files_;
  Texts in_use_;
  Texts last_read_;
  int unsettled_reads_ = 0;
  mutable absl::Mutex mutex_;
  std::shared_ptr<const Credentials> current_ ABSL_GUARDED_BY(mutex_);
};

// The whole of a small file. An error begins with the file's name.
std::string ReadTextFile(const std::filesystem::path& path);

// Refuses an address beyond this machine without the means to keep strangers out.
void RequireProtection(const std::string& address, const Security& security);

}  // namespace varibatch::server
