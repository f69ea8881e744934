#include "server/rpc/config_file.h"

#include <google/protobuf/util/json_util.h>

#include "absl/strings/strip.h"
#include "server/access/credentials.h"
#include "server/rpc/translate.h"
#include "varibatch/v1/config.pb.h"

namespace varibatch::server {

std::vector<NamedSource> ReadConfigFile(const std::filesystem::path& path) {
  const auto refuse = [&path](const auto&... cause) {
    Fail(Reason::kInvalidData, path.native(), ": ", cause...,
         R"(; write it as {"datasets": [{"name": "a", "features": "a.npy"}]})");
  };
  const std::string text = ReadTextFile(path);
  v1::Config config;
  const absl::Status parsed =
      google::protobuf::util::JsonStringToMessage(absl::StripPrefix(text, "\xEF\xBB\xBF"), &config);
  if (!parsed.ok()) refuse(parsed.message());
  if (config.has_version() && config.version() != 1) {
    refuse("it has version ", config.version(), ", and this server reads 1");
  }
  std::vector<NamedSource> sources;
  for (const v1::LoadDatasetRequest& dataset : config.datasets()) {
    auto& [name, source] = sources.emplace_back(FromProto(dataset));
    if (name.empty() || source.features.empty()) {
      refuse("dataset ", sources.size(), " needs a name and features");
    }
    source.features = path.parent_path() / source.features;
    if (!source.labels.empty()) source.labels = path.parent_path() / source.labels;
  }
  return sources;
}

}  // namespace varibatch::server
