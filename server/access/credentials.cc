#include "server/access/credentials.h"

#include <fcntl.h>
#include <openssl/rand.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/base/error.h"
#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

// A file that never stops changing must not put off a withdrawal.
constexpr int kMostUnsettledReads = 3;

bool IsLocal(std::string_view address) {
  const std::string_view host = address.substr(0, address.rfind(':'));
  return address.starts_with("unix:") || host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

void MakeToken(const fs::path& path) {
  std::array<char, 24> bytes{};
  const bool is_random =
      RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size()) == 1;
  const std::string text = absl::BytesToHexString({bytes.data(), bytes.size()}) + "\n";
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  const bool is_written = is_random && write(file, text.data(), text.size()) == std::ssize(text);
  if (close(file) == 0 && is_written) return;
  Fail(Reason::kStorageFailed, "cannot write a token to ", path.native(),
       "; give --default-token a path in a folder that this user may write to");
}

Security WithDefaultToken(Security files) {
  if (!files.access_tokens.empty() || !files.client_ca.empty() || files.trusted_network)
    files.default_token.clear();
  if (files.default_token.empty()) return files;
  if (!fs::exists(files.default_token) || fs::is_empty(files.default_token))
    MakeToken(files.default_token);
  Log(LogLevel::kInfo, "token_required", {{"file", files.default_token.native()}});
  return files;
}

}  // namespace

// Not mapped, since it may be rewritten meanwhile.
std::string ReadTextFile(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::ostringstream text;
  if (file.peek() != EOF) text << file.rdbuf();
  if (!file.is_open() || file.bad()) {
    Fail(Reason::kInvalidData, path.string(), ": cannot be read (",
         std::generic_category().message(errno), "); check the path and its permissions");
  }
  return text.str();
}

Rights Credentials::Admit(const Caller& caller) const {
  if (new_authorities && !AreVouchedFor(caller.chain, *new_authorities)) {
    Fail(Reason::kUnauthenticated,
         "the server no longer trusts this certificate's authority; connect with a current one");
  }
  return tokens.Authenticate(caller.authorization);
}

CredentialFiles::CredentialFiles(Security files)
    : files_(WithDefaultToken(std::move(files))), in_use_(Read()), last_read_(in_use_) {
  std::string fault;
  current_ = std::make_shared<const Credentials>(Parse(in_use_, {in_use_.certificates, {}}, fault));
  if (!fault.empty()) Fail(Reason::kInvalidData, fault);
}

std::shared_ptr<const Credentials> CredentialFiles::current() const {
  const absl::MutexLock lock(mutex_);
  return current_;
}

bool CredentialFiles::Refresh() {
  const Texts texts = Read();
  const bool is_settled = texts == std::exchange(last_read_, texts);
  unsettled_reads_ = is_settled ? 0 : unsettled_reads_ + 1;
  if (texts == in_use_ || (!is_settled && unsettled_reads_ < kMostUnsettledReads)) return false;
  in_use_ = texts;
  std::string fault;
  const auto credentials = std::make_shared<const Credentials>(Parse(texts, *current(), fault));
  {
    const absl::MutexLock lock(mutex_);
    current_ = credentials;
  }
  if (!fault.empty()) Log(LogLevel::kError, "credentials_refused", {{"message", fault}});
  return true;
}

CredentialFiles::Texts CredentialFiles::Read() const {
  std::string fault;
  const auto read = [&](const fs::path& path) -> std::string {
    try {
      return path.empty() ? "" : ReadTextFile(path);
    } catch (const Error& error) {
      fault = error.what();
      return "";
    }
  };
  Certificates certificates{read(files_.server_cert), read(files_.server_key),
                            read(files_.client_ca)};
  std::string tokens = files_.default_token.empty() ? read(files_.access_tokens)
                                                    : "admin " + read(files_.default_token);
  return {std::move(certificates), std::move(tokens), fault};
}

Credentials CredentialFiles::Parse(const Texts& texts, const Credentials& before,
                                   std::string& fault) const {
  Credentials credentials{texts.certificates, {}};
  const fs::path& file = files_.default_token.empty() ? files_.access_tokens : files_.default_token;
  if (!file.empty()) credentials.tokens = Tokens::Parse(texts.tokens, fault);
  if (!fault.empty()) fault = absl::StrCat(file.native(), ": ", fault);
  if (before.new_authorities || texts.certificates.client_ca != before.certificates.client_ca)
    credentials.new_authorities = texts.certificates.client_ca;
  try {
    texts.certificates.Check(files_);
  } catch (const Error& error) {
    credentials.certificates = before.certificates;
    fault = error.what();
  }
  if (!texts.fault.empty()) fault = texts.fault;
  return credentials;
}

void RequireProtection(const std::string& address, const Security& security) {
  if (IsLocal(address) || security.trusted_network || !security.client_ca.empty()) return;
  if (!security.access_tokens.empty() || !security.default_token.empty()) return;
  Fail(Reason::kInvalidRequest, "anyone who can reach ", address,
       " could read, replace or delete datasets; give --access-tokens or --client-ca, or "
       "--trusted-network if no stranger can reach it");
}

}  // namespace varibatch::server
