// An .npz file, dense or sparse. A zip archive's checksums would hide most changes from our code,
// so the input may instead be the members themselves, each as "@@NAME=" and a .npy file.
#include "absl/strings/str_split.h"
#include "core/io/arrays/named_arrays.h"
#include "core/io/npy.h"
#include "tests/robustness/fuzz/reader.h"

namespace varibatch::io {
namespace {

void ReadMembers(const SharedBytes& file, Table& table) {
  if (!file.bytes.starts_with("@@")) return ReadNpz(file, table);
  std::vector<std::string> names;
  std::vector<std::string_view> members;
  for (const std::string_view part : absl::StrSplit(file.bytes, "@@", absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> member =
        absl::StrSplit(part, absl::MaxSplits('=', 1));
    names.emplace_back(member.first);
    members.push_back(member.second);
  }
  const auto open = [&](Index i) { return ParseNpy(members[i], file.owner); };
  if (names.size() == 1) return ReadLoneArray(open(0), table);
  if (!IsScipySparse(names)) return ReadNamedArrays(names, open, table);
  ReadScipySparse(names, open, table);
}

}  // namespace
}  // namespace varibatch::io

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return varibatch::fuzz::TryReader(data, size, varibatch::io::ReadMembers);
}
