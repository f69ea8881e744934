#include "server/access/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>

#include "core/base/error.h"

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

std::shared_ptr<STACK_OF(X509)> ParseAll(const std::string& text) {
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(text.c_str(), -1), BIO_free);
  const auto release = [](STACK_OF(X509) * all) { sk_X509_pop_free(all, X509_free); };
  std::shared_ptr<STACK_OF(X509)> all(sk_X509_new_null(), release);
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr))
    sk_X509_push(all.get(), next);
  return all;
}

}  // namespace

void Certificates::Check(const Security& files) const {
  if (!files.server_cert.empty()) {
    const auto certificate = ParseCertificate(server_cert, files.server_cert);
    const auto key = ParsePem(server_key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
    if (!key || X509_check_private_key(certificate.get(), key.get()) != 1) {
      Fail(Reason::kInvalidData, files.server_key.string(), ": is not the key of ",
           files.server_cert.string(), "; give that key in PEM form, with no passphrase");
    }
  }
  if (!files.client_ca.empty()) ParseCertificate(client_ca, files.client_ca);
}

bool AreVouchedFor(const std::string& chain, const std::string& client_ca) {
  const auto authorities = ParseAll(client_ca);
  const auto shown = ParseAll(chain);
  const std::shared_ptr<X509_STORE_CTX> context(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509* own = sk_X509_value(shown.get(), 0);
  if (own == nullptr || X509_STORE_CTX_init(context.get(), nullptr, own, shown.get()) != 1)
    return false;
  X509_STORE_CTX_set0_trusted_stack(context.get(), authorities.get());
  // The handshake has checked the times.
  X509_STORE_CTX_set_flags(context.get(), X509_V_FLAG_NO_CHECK_TIME);
  return X509_verify_cert(context.get()) == 1;
}

}  // namespace varibatch::server
