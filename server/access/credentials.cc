#include "server/access/credentials.h"

#include <openssl/pem.h>

#include <memory>

#include "core/base/error.h"
#include "core/io/mapped_file.h"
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

std::string ReadTextFile(const std::filesystem::path& path) {
  try {
    return std::string(MapFile(path).bytes);
  } catch (const Error& error) {
    Fail(error.reason(), path.string(), ": ", error.what());
  }
}

Credentials Credentials::Read(const Security& files) {
  Credentials credentials;
  if (!files.server_cert.empty()) {
    credentials.server_cert = ReadTextFile(files.server_cert);
    credentials.server_key = ReadTextFile(files.server_key);
    const auto certificate = ParseCertificate(credentials.server_cert, files.server_cert);
    const auto key = ParsePem(credentials.server_key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
    if (!key || X509_check_private_key(certificate.get(), key.get()) != 1) {
      Fail(Reason::kInvalidData, files.server_key.string(), ": is not the key of ",
           files.server_cert.string(), "; give that key in PEM form, with no passphrase");
    }
  }
  if (!files.client_ca.empty()) {
    credentials.client_ca = ReadTextFile(files.client_ca);
    ParseCertificate(credentials.client_ca, files.client_ca);
  }
  if (!files.access_tokens.empty()) {
    const std::string text = ReadTextFile(files.access_tokens);
    try {
      credentials.tokens = Tokens::Parse(text);
    } catch (const Error& error) {
      Fail(error.reason(), files.access_tokens.string(), ": ", error.what());
    }
  }
  return credentials;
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
