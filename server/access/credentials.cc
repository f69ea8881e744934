#include "server/access/credentials.h"

#include <openssl/pem.h>

#include <cerrno>
#include <fstream>
#include <memory>
#include <sstream>
#include <system_error>
#include <utility>

#include "core/base/error.h"
#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

// Null unless the text holds what `read` looks for, unencrypted.
template <typename T>
std::shared_ptr<T> ParsePem(const std::string& text, T* (*read)(BIO*, T**, pem_password_cb*, void*),
                            void (*release)(T*)) {
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(text.c_str(), -1), BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  return {read(input.get(), nullptr, no_passphrase, nullptr), release};
}

std::shared_ptr<X509> ParseCertificate(const std::string& text, const std::filesystem::path& path) {
  auto certificate = ParsePem(text, PEM_read_bio_X509, X509_free);
  if (!certificate) {
    Fail(Reason::kInvalidData, path.string(), ": holds no certificate; give one in PEM form");
  }
  return certificate;
}

bool IsLoopback(std::string_view address) {
  const std::string_view host = address.substr(0, address.rfind(':'));
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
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

CredentialFiles::CredentialFiles(Security files)
    : files_(std::move(files)), in_use_(Read()), last_read_(in_use_), current_(Parse(in_use_)) {}

std::shared_ptr<const Credentials> CredentialFiles::current() const {
  const absl::MutexLock lock(mutex_);
  return current_;
}

bool CredentialFiles::Refresh() try {
  const Texts texts = Read();
  if (texts != std::exchange(last_read_, texts) || texts == in_use_) return false;
  const std::shared_ptr<const Credentials> credentials = Parse(texts);
  in_use_ = texts;
  last_complaint_.clear();
  const absl::MutexLock lock(mutex_);
  current_ = credentials;
  return true;
} catch (const Error& error) {
  if (std::exchange(last_complaint_, error.what()) != error.what()) {
    Log(LogLevel::kError, "credentials_refused",
        {{"message", absl::StrCat(error.what(), ". The earlier credentials stay in use")}});
  }
  return false;
}

CredentialFiles::Texts CredentialFiles::Read() const {
  const auto read = [](const std::filesystem::path& path) {
    return path.empty() ? "" : ReadTextFile(path);
  };
  return {read(files_.server_cert), read(files_.server_key), read(files_.client_ca),
          read(files_.access_tokens)};
}

std::shared_ptr<const Credentials> CredentialFiles::Parse(const Texts& texts) const {
  const auto& [server_cert, server_key, client_ca, tokens] = texts;
  if (!files_.server_cert.empty()) {
    const auto certificate = ParseCertificate(server_cert, files_.server_cert);
    const auto key = ParsePem(server_key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
    if (!key || X509_check_private_key(certificate.get(), key.get()) != 1) {
      Fail(Reason::kInvalidData, files_.server_key.string(), ": is not the key of ",
           files_.server_cert.string(), "; give that key in PEM form, with no passphrase");
    }
  }
  if (!files_.client_ca.empty()) ParseCertificate(client_ca, files_.client_ca);
  try {
    return std::make_shared<const Credentials>(
        server_cert, server_key, client_ca,
        files_.access_tokens.empty() ? Tokens() : Tokens::Parse(tokens));
  } catch (const Error& error) {
    Fail(error.reason(), files_.access_tokens.string(), ": ", error.what());
  }
}

void WarnIfExposed(const std::string& address, const Credentials& credentials) {
  if (IsLoopback(address)) return;
  const auto warn = [&](std::string_view message) {
    Log(LogLevel::kWarning, "exposed", {{"address", address}, {"message", message}});
  };
  if (!credentials.tokens.required() && credentials.client_ca.empty()) {
    warn(
        "anyone who can reach this address can replace or delete datasets; "
        "set --access-tokens or --client-ca, with TLS");
  } else if (credentials.server_cert.empty()) {
    warn("tokens cross the network unencrypted; set --server-cert and --server-key for TLS");
  }
}

}  // namespace varibatch::server
