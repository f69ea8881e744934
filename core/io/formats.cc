#include "core/io/formats.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "core/io/arrays/named_arrays.h"
#include "core/io/arrays/npz.h"
#include "core/io/arrays/safetensors.h"
#include "core/io/columnar/arrow_table.h"
#include "core/io/decompress.h"
#include "core/io/npy.h"
#include "core/io/text/svmlight.h"
#include "core/io/text/text_labels.h"
#include "core/io/text/text_table.h"

namespace varibatch::io {
namespace {

using namespace std::string_view_literals;

Table ReadNpy(const SharedBytes& file, const Request& request) {
  return ReadLoneArray({ParseNpy(file.bytes), file.owner}, request);
}

struct BinaryFormat {
  std::string_view extension;
  size_t magic_at;
  std::string_view magic;
  Table (*read)(const SharedBytes&, const Request&);
};

constexpr auto kBinaryFormats = std::to_array<BinaryFormat>({
    {".npy", 0, "\x93NUMPY", ReadNpy},
    {".npz", 0, "PK\x03\x04", ReadNpz},
    {".parquet", 0, "PAR1\x15", ReadParquet},
    {".pq", 0, "PAR1\x15", ReadParquet},
    {".feather", 0, "ARROW1\0"sv, ReadArrow},
    {".ipc", 0, "ARROW1\0"sv, ReadArrow},
    {".arrow", 0, "\xff\xff\xff\xff", ReadArrow},
    {".arrows", 0, "\xff\xff\xff\xff", ReadArrow},
    {".safetensors", 4, "\0\0\0\0{"sv, ReadSafetensors},
});

constexpr std::array kTextExtensions = {".csv"sv, ".tsv"sv,    ".txt"sv,     ".dat"sv,
                                        ".svm"sv, ".libsvm"sv, ".svmlight"sv};

// What people try, by its first bytes.
struct Refusal {
  std::string_view magic;
  std::string_view message;
};

constexpr std::string_view kUtf16 = "is UTF-16 text; save it as UTF-8 (\"CSV UTF-8\" in Excel)";
constexpr std::string_view kJson = "is JSON; convert it to Parquet or CSV, for example with pandas";
constexpr auto kRefusals = std::to_array<Refusal>({
    {"\x80",
     "holds pickled Python objects, which are never loaded; save the data with numpy.save or "
     "DataFrame.to_parquet"},
    {"\xff\xfe", kUtf16},
    {"\xfe\xff", kUtf16},
    {"\x89HDF", "is an HDF5 file; save the array with numpy.save"},
    {"\xd0\xcf\x11\xe0", "is an Excel workbook; save the sheet as CSV"},
    {"\3757zXZ", "is compressed with xz; decompress it, or use gzip, bzip2 or zstd"},
    {"{", kJson},
    {"[{", kJson},
    {"[[", kJson},
    {"%%MatrixMarket",
     "is a Matrix Market file; convert it with scipy.io.mmread and scipy.sparse.save_npz"},
    {"version https://git-lfs", "is a Git LFS pointer and not the data; run `git lfs pull`"},
});

Table ReadText(std::string_view text, const Request& request) {
  text = absl::StripPrefix(text, "\xef\xbb\xbf");
  for (const auto& [magic, message] : kRefusals) {
    if (text.starts_with(magic)) Fail(Reason::kInvalidData, message);
  }
  if (text.substr(0, 4096).find('\0') != std::string_view::npos) {
    Fail(Reason::kInvalidData, "has NUL bytes, so it is not text, and is in no known binary ",
         "format; save it as .npy, .npz, Parquet, Arrow, safetensors or UTF-8 CSV");
  }
  if (request.labels_for) return ReadTextLabels(text, request);
  if (request.options.delimiter.empty() && IsSvmlight(text))
    return ReadSvmlight(text, request.options);
  return ReadTextTable(text, request.options);
}

}  // namespace

std::string ExtensionOf(const std::filesystem::path& path) {
  std::string extension = absl::AsciiStrToLower(path.extension().native());
  const bool compressed = extension == ".gz" || extension == ".bz2" || extension == ".zst";
  return compressed ? ExtensionOf(path.stem()) : extension;
}

bool IsDataExtension(std::string_view extension) {
  return std::ranges::count(kTextExtensions, extension) > 0 ||
         std::ranges::count(kBinaryFormats, extension, &BinaryFormat::extension) > 0;
}

Table ReadTable(SharedBytes file, std::string_view extension, const Request& request) {
  file = Decompressed(std::move(file));
  const auto* format = std::ranges::find_if(kBinaryFormats, [&](const BinaryFormat& candidate) {
    return file.bytes.size() > candidate.magic_at &&
           file.bytes.substr(candidate.magic_at).starts_with(candidate.magic);
  });
  const bool pickled_or_absent =
      file.bytes.starts_with('\x80') || file.bytes.starts_with("version ");
  if (format == kBinaryFormats.end() && !pickled_or_absent) {
    format = std::ranges::find(kBinaryFormats, extension, &BinaryFormat::extension);
  }
  return format == kBinaryFormats.end() ? ReadText(file.bytes, request)
                                        : format->read(file, request);
}

}  // namespace varibatch::io
