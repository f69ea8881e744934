#include "core/io/formats.h"

#include <re2/re2.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "core/io/arrays/named_arrays.h"
#include "core/io/npy.h"
#include "core/io/text/layout.h"
#include "core/io/text/svmlight.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

using namespace std::string_view_literals;

void ReadNpy(const SharedBytes& file, Table& table) {
  ReadLoneArray(ParseNpy(file.bytes, file.owner), table);
}

struct BinaryFormat {
  std::string_view extension;
  size_t magic_at;
  std::string_view magic;
  void (*read)(const SharedBytes&, Table&);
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

constexpr auto kTextExtensions =
    std::to_array<std::string_view>({".csv", ".tsv", ".txt", ".dat", ".vec", ".svm", ".libsvm",
                                     ".svmlight", ".jsonl", ".ndjson", ".json"});

// What people try, by its first bytes.
struct Refusal {
  std::string_view magic;
  std::string_view message;
};

constexpr std::string_view kUtf16 = "is UTF-16 text; save it as UTF-8 (\"CSV UTF-8\" in Excel)";
constexpr auto kRefusals = std::to_array<Refusal>({
    {"\x80",
     "holds pickled Python objects, which are never loaded; save the data with numpy.save or "
     "DataFrame.to_parquet"},
    {"\xff\xfe", kUtf16},
    {"\xfe\xff", kUtf16},
    {"\x89HDF", "is an HDF5 file; save the array with numpy.save"},
    {"\xd0\xcf\x11\xe0", "is an Excel workbook; save the sheet as CSV"},
    {"\3757zXZ", "is compressed with xz; decompress it, or use gzip, bzip2 or zstd"},
    {"%%MatrixMarket",
     "is a Matrix Market file; convert it with scipy.io.mmread and scipy.sparse.save_npz"},
    {"version https://git-lfs", "is a Git LFS pointer and not the data; run `git lfs pull`"},
});

void ReadText(std::string_view text, std::string_view extension, Table& table) {
  text = absl::StripPrefix(text, "\xef\xbb\xbf");
  for (const auto& [magic, message] : kRefusals) {
    if (text.starts_with(magic)) Fail(Reason::kInvalidData, message);
  }
  if (text.substr(0, 4096).find('\0') != std::string_view::npos) {
    Fail(Reason::kInvalidData, "has NUL bytes, so it is not text, and is in no known binary ",
         "format; save it as .npy, .npz, Parquet, Arrow, safetensors or UTF-8 CSV");
  }
  const ReadOptions& options = table.options;
  const Index skipped = options.skip_lines.value_or(0);
  RequireRange("--skip-lines", skipped, 0, INT32_MAX);
  Passage rest{text, skipped + 1};
  for (Index i = 0; i < skipped && !rest.text.empty(); ++i) TakeLine(rest.text);
  if (skipped > 0) table.left_out.push_back(Counted(skipped, "skipped line"));

  // First, because their first word may look like the start of any other format.
  if (auto words = table.labels_for ? std::nullopt : FindWordVectors(rest, options)) {
    return ReadTextTable(*words, table);
  }
  // Also below a few other lines, which are then reported.
  static const RE2 object(R"(^(?:\s*\{\s*["'}]|(?:.*\n){1,5}\{"[^\t\n]*\}\r?\n))", RE2::Latin1);
  static const RE2 array(R"(^\s*\[\s*[\[{])", RE2::Latin1);
  // One object may as well hold whole columns as one row.
  static const RE2 lone_object(R"(^\s*\{\s*"[^\r\n]*\s*$)", RE2::Latin1);
  const bool named_lines = extension == ".jsonl" || extension == ".ndjson" || table.rows() > 0;
  if (RE2::PartialMatch(rest.text, array) ||
      (!named_lines && RE2::FullMatch(rest.text, lone_object))) {
    Fail(Reason::kInvalidData, "is one JSON document; save it as JSON Lines, with an object on ",
         "each line, for example by DataFrame.to_json(orient='records', lines=True)");
  }
  if (RE2::PartialMatch(rest.text, object)) return ReadJsonLines(rest, table);
  if (table.labels_for) return ReadTextLabels(text, table);
  if (options.delimiter.empty() && IsSvmlight(rest.text)) return ReadSvmlight(rest.text, table);
  ReadTextTable(FindLayout(rest, options), table);
}

}  // namespace

std::string ExtensionOf(const std::filesystem::path& path) {
  std::string extension = absl::AsciiStrToLower(path.extension().native());
  const bool compressed = extension == ".gz" || extension == ".bz2" || extension == ".zst" ||
                          extension == ".zstd" || extension == ".lz4";
  return compressed ? ExtensionOf(path.stem()) : extension;
}

bool IsBinaryExtension(std::string_view extension) {
  return std::ranges::count(kBinaryFormats, extension, &BinaryFormat::extension) > 0;
}

bool IsDataExtension(std::string_view extension) {
  return IsBinaryExtension(extension) || std::ranges::count(kTextExtensions, extension) > 0;
}

void ReadAnyFormat(SharedBytes file, std::string_view extension, Table& table) {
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
  if (format == kBinaryFormats.end()) return ReadText(file.bytes, extension, table);
  format->read(file, table);
}

}  // namespace varibatch::io
