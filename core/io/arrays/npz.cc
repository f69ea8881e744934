#include <zip.h>

#include "absl/strings/strip.h"
#include "core/io/arrays/named_arrays.h"
#include "core/io/formats.h"
#include "core/io/npy.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// No deflated stream can expand by more.
constexpr uint64_t kMostExpansion = 1032;

[[noreturn]] void FailDamagedNpz(std::string_view cause) {
  Fail(Reason::kInvalidData, "is a damaged or truncated .npz file (", cause,
       "); save or copy it again");
}

std::string ArrayName(std::string_view member) {
  if (absl::ConsumeSuffix(&member, ".npy")) return std::string(member);
  if (member.ends_with(".pkl")) {
    Fail(Reason::kInvalidData, "holds pickled Python objects, which are never loaded; save the ",
         "tensor with safetensors.torch.save_file or numpy.save");
  }
  Fail(Reason::kInvalidData, "is a zip archive that holds ", Quoted(member),
       ", not an .npz file; unpack it, or save a spreadsheet as CSV");
}

ArrayView Unpack(zip_t* zip, Index member, uint64_t file_size) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(zip, member, 0),
                                                                 zip_fclose);
  zip_stat_t stat;
  if (!entry || zip_stat_index(zip, member, 0, &stat) != 0) FailDamagedNpz(zip_strerror(zip));
  if (stat.comp_size > file_size || stat.size / kMostExpansion > stat.comp_size) {
    FailDamagedNpz(absl::StrCat("it claims ", stat.size, " bytes"));
  }
  std::shared_ptr<void> owner = AllocateCharged(static_cast<double>(stat.size + 1));
  char* const bytes = static_cast<char*>(owner.get());
  // The checksum is compared on reading past the end.
  if (std::cmp_not_equal(zip_fread(entry.get(), bytes, stat.size), stat.size) ||
      zip_fread(entry.get(), bytes + stat.size, 1) != 0) {
    FailDamagedNpz("its data does not match its size and checksum");
  }
  return ParseNpy({bytes, stat.size}, std::move(owner));
}

}  // namespace

void ReadNpz(const SharedBytes& file, Table& table) {
  zip_source_t* source = zip_source_buffer_create(file.bytes.data(), file.bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (zip == nullptr) {
    zip_source_free(source);
    FailDamagedNpz("its list of arrays cannot be read");
  }
  std::vector<std::string> names;
  while (const char* name = zip_get_name(zip.get(), names.size(), 0))
    names.push_back(ArrayName(name));
  const auto open = [&](Index i) { return Unpack(zip.get(), i, file.bytes.size()); };
  if (!IsScipySparse(names)) return ReadNamedArrays(names, open, table);
  if (table.labels_for || table.options.chooses_columns()) {
    Fail(Reason::kInvalidData, "is a sparse matrix, which has no labels and whose columns cannot ",
         "be chosen; choose them in SciPy, and give --labels a file of their own");
  }
  ReadScipySparse(names, open, table);
}

}  // namespace varibatch::io
