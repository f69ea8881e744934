#include "client/cli/named_data.h"

#include "client/cli/interruption.h"
#include "client/cli/messages.h"
#include "client/cli/reading.h"
#include "core/base/error.h"
#include "core/io/formats.h"

namespace varibatch::cli {
namespace {

// A server names a file's dataset without the extension, and a folder may have the same name.
bool NamesFile(const DataFlags& flags) {
  const std::filesystem::path& path = flags.source.features;
  std::error_code unknown;
  const bool exists = std::filesystem::exists(path, unknown);
  if (io::IsDataExtension(io::ExtensionOf(path))) return exists || !flags.names_server;
  return exists && path.has_parent_path();
}

}  // namespace

NamedData::NamedData(const client::Options& options, const DataFlags& flags)
    : dataset_(flags.source.features) {
  if (!NamesFile(flags)) {
    if (!flags.reading_flag.empty()) {
      Fail(Reason::kInvalidRequest, flags.reading_flag, " is for a file, and '", dataset_,
           "' is a dataset's name; leave the flag out, or write a path such as ./", dataset_);
    }
    client_.emplace(options);
    return;
  }
  const auto data = ReadAndReport(flags.source);
  DeferInterruptions();
  client_.emplace(client::Options{.server = server_.emplace().address(), .retry_timeout = {}});
  dataset_ = "file";
  Upload(*client_, dataset_, *data);
}

}  // namespace varibatch::cli
