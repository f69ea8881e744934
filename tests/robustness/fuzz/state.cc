// A file of the state directory: a dataset, a snapshot of signals or a report.
#include <xxhash.h>

#include <cstring>

#include "server/signals/report.h"
#include "server/signals/snapshots.h"
#include "server/state/dataset_sections.h"
#include "tests/robustness/fuzz/target.h"

namespace varibatch::server {
namespace {

template <typename T>
T At(std::string_view file, size_t offset) {
  T value;
  std::memcpy(&value, file.data() + offset, sizeof value);
  return value;
}

void StoreChecksum(std::string& file, size_t at, uint64_t first, uint64_t size) {
  if (first > file.size() || size > file.size() - first) return;
  const uint64_t checksum = XXH3_64bits(file.data() + first, size);
  std::memcpy(file.data() + at, &checksum, sizeof checksum);
}

// Follows docs/state-format.md. Without this, nearly every mutation would stop at a checksum.
std::string WithValidChecksums(std::string file) {
  if (file.size() < 24) return file;
  const uint64_t table_size = uint64_t{At<uint32_t>(file, 12)} * 64;
  for (size_t entry = 24; entry + 64 <= std::min(file.size(), 24 + table_size); entry += 64) {
    StoreChecksum(file, entry + 56, At<uint64_t>(file, entry + 40), At<uint64_t>(file, entry + 48));
  }
  StoreChecksum(file, 16, 24, table_size);
  return file;
}

void Read(std::string_view bytes) {
  constexpr Index kRows = 3;
  const SectionFile file({nullptr, bytes});
  if (file.Has("reported")) Snapshots::Decode(file, kRows);
  if (file.Has("steps")) {
    const Report report = Report::Decode(file, kRows);
    Report::Merge({&report, 1}, kRows).LayOver(nullptr, kRows);
  }
  const auto dataset = DatasetSections::Decode(file);
  const DatasetSections sections(*dataset);
  std::string header;
  std::string written;
  for (const std::string_view piece : LayOutSections(sections.sections(), header)) written += piece;
  fuzz::Expect(
      StorageId(*DatasetSections::Decode(SectionFile({nullptr, written}))) == StorageId(*dataset),
      "a dataset reads back as it was written");
}

}  // namespace
}  // namespace varibatch::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace server = varibatch::server;
  varibatch::fuzz::Try(data, size, server::Read);
  return varibatch::fuzz::Try(data, size, [](std::string_view file) {
    server::Read(server::WithValidChecksums(std::string(file)));
  });
}
