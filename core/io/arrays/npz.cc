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

class Archive {
 public:
  explicit Archive(std::string_view file) : file_size_(file.size()) {
    zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
    zip_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (zip_ != nullptr) return;
    zip_source_free(source);
    FailDamagedNpz("its list of arrays cannot be read");
  }

  std::vector<std::string> ArrayNames() const {
    std::vector<std::string> names;
    for (Index i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      std::string_view name = Stat(i).name;
      if (!absl::ConsumeSuffix(&name, ".npy")) RefuseOtherArchive(name);
      names.emplace_back(name);
    }
    return names;
  }

  OwnedArray Open(Index i) const {
    const zip_stat_t stat = Stat(i);
    if (stat.comp_size > file_size_ || stat.size / kMostExpansion > stat.comp_size) {
      FailDamagedNpz(absl::StrCat("it claims ", stat.size, " bytes"));
    }
    std::shared_ptr<void> owner = AllocateCharged(static_cast<double>(stat.size + 1));
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
        zip_fopen_index(zip_.get(), i, 0), zip_fclose);
    if (entry == nullptr) FailDamagedNpz(zip_strerror(zip_.get()));
    char* const bytes = static_cast<char*>(owner.get());
    // The checksum is compared on reading past the end.
    if (std::cmp_not_equal(zip_fread(entry.get(), bytes, stat.size), stat.size) ||
        zip_fread(entry.get(), bytes + stat.size, 1) != 0) {
      FailDamagedNpz("its data does not match its size and checksum");
    }
    return {ParseNpy({bytes, stat.size}), std::move(owner)};
  }

 private:
  [[noreturn]] static void RefuseOtherArchive(std::string_view member) {
    if (member.ends_with(".pkl")) {
      Fail(Reason::kInvalidData, "holds pickled Python objects, which are never loaded; save the ",
           "tensor with safetensors.torch.save_file or numpy.save");
    }
    Fail(Reason::kInvalidData, "is a zip archive that holds ", Quoted(member),
         ", not an .npz file; unpack it, or save a spreadsheet as CSV");
  }

  zip_stat_t Stat(Index i) const {
    zip_stat_t stat;
    if (zip_stat_index(zip_.get(), i, 0, &stat) != 0) FailDamagedNpz(zip_strerror(zip_.get()));
    return stat;
  }

  uint64_t file_size_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
};

}  // namespace

void ReadNpz(const SharedBytes& file, Table& table) {
  const Archive archive(file.bytes);
  const std::vector<std::string> names = archive.ArrayNames();
  const auto open = [&](Index i) { return archive.Open(i); };
  if (!IsScipySparse(names)) return ReadNamedArrays(names, open, table);
  if (table.labels_for || table.options.chooses_columns()) {
    Fail(Reason::kInvalidData, "is a sparse matrix, which has no labels and whose columns cannot ",
         "be chosen; choose them in SciPy, and give --labels a file of their own");
  }
  ReadScipySparse(names, open, table);
}

}  // namespace varibatch::io
