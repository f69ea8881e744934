#pragma once

#include <string>

#include "server/access/security.h"
#include "server/access/tokens.h"

namespace varibatch::server {

// The contents of the files that the security flags name.
struct Credentials {
  // Refuses files that could not work, before gRPC fails on them with less to say.
  static Credentials Read(const Security& files);

  // PEM text, or empty.
  std::string server_cert;
  std::string server_key;
  std::string client_ca;
  Tokens tokens;
};

// The whole of a small file. An error begins with the file's name.
std::string ReadTextFile(const std::filesystem::path& path);

// Warns if `address` reaches beyond this machine without the means to keep strangers out.
void WarnIfExposed(const std::string& address, const Credentials& credentials);

}  // namespace varibatch::server
