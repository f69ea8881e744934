#pragma once

#include <filesystem>

namespace varibatch::server {

// The files that the security flags name. Empty paths turn a protection off.
struct Security {
  std::filesystem::path server_cert{};
  std::filesystem::path server_key{};
  std::filesystem::path client_ca{};
  std::filesystem::path access_tokens{};
  // One admin's token, where nothing else keeps strangers out.
  std::filesystem::path default_token{};
  bool trusted_network = false;
};

}  // namespace varibatch::server
