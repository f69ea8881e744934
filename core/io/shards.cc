#include <re2/re2.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/io/formats.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

namespace fs = std::filesystem;

// A word of the name that says which part of a dataset the file holds, if it has one.
std::string PartOf(const std::string& name) {
  static const RE2 word(
      R"((?:^|[-_. \d])(train|test|val|valid|validation|dev|cache|labels?)(?:[-_. \d]|$))",
      RE2::Latin1);
  std::string part;
  return RE2::PartialMatch(absl::AsciiStrToLower(name), word, &part) ? part : "";
}

std::vector<std::string> VisibleFiles(const fs::path& folder) try {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::string name = entry.path().filename();
    // Hidden files, and the likes of Spark's _SUCCESS.
    if (name.starts_with('.') || name.starts_with('_')) continue;
    if (entry.is_directory()) {
      Fail(Reason::kInvalidData, "holds the folder ", Quoted(name),
           "; name a folder that holds the shards themselves");
    }
    names.push_back(std::move(name));
  }
  std::ranges::sort(names, NaturalLess);
  return names;
} catch (const fs::filesystem_error& error) {
  Fail(Reason::kInvalidData, "cannot be read (", error.code().message(),
       "); check its permissions");
}

// The data files that Hugging Face's save_to_disk lists, if it made the folder.
std::vector<std::string> SavedShards(const fs::path& folder, const std::vector<std::string>& files,
                                     const FileOpener& open) {
  std::error_code absent;
  const uintmax_t size = fs::file_size(folder / "state.json", absent);
  if (size == 0 || size > (16 << 20)) return {};
  const auto state = nlohmann::json::parse(open(folder / "state.json").bytes, nullptr, false);
  if (!state.contains("_data_files") || std::ranges::count(files, "indices.arrow") > 0) return {};
  std::vector<std::string> shards;
  for (const nlohmann::json& file : state["_data_files"]) {
    const bool named = file.contains("filename") && file["filename"].is_string();
    shards.push_back(named ? file["filename"].get<std::string>() : "");
    if (std::ranges::binary_search(files, shards.back(), NaturalLess)) continue;
    Fail(Reason::kInvalidData, "lacks ", Quoted(shards.back()),
         ", which its state.json lists; save or copy it again");
  }
  return shards;
}

// Only the files of a folder's highest rank are its shards. Those of rank 0 never are.
int RankAsShard(const std::string& name, bool beside_binary) {
  const std::string extension = ExtensionOf(name);
  if (!IsDataExtension(extension) || absl::AsciiStrToLower(name).starts_with("readme")) return 0;
  // What Hugging Face's map() leaves, and what may describe the data.
  if (name.starts_with("cache-") && extension == ".arrow") return 2;
  return extension == ".json" || (beside_binary && absl::StrContains(extension, "json")) ? 1 : 3;
}

std::vector<std::string> ListShards(const fs::path& folder, Table& table) {
  const std::vector<std::string> files = VisibleFiles(folder);
  const std::vector<std::string> saved = SavedShards(folder, files, table.open);
  const bool binary = std::ranges::any_of(files, IsBinaryExtension, ExtensionOf);
  int highest = 1;
  for (const std::string& name : files) highest = std::max(highest, RankAsShard(name, binary));
  std::vector<std::string> shards = saved;
  std::vector<std::string> others;
  for (const std::string& name : files) {
    if (std::ranges::count(saved, name) > 0) continue;
    (saved.empty() && RankAsShard(name, binary) == highest ? shards : others).push_back(name);
  }
  if (shards.empty()) {
    Fail(Reason::kInvalidData, "holds no data files; give shards an extension such as .parquet");
  }
  for (const std::string& name : shards) {
    if (ExtensionOf(name) == ExtensionOf(shards[0]) && PartOf(name) == PartOf(shards[0])) continue;
    Fail(Reason::kInvalidData, "holds both ", Quoted(shards[0]), " and ", Quoted(name),
         ", which do not look like shards of one table; name a file, or put the shards in a ",
         "folder of their own");
  }
  if (!others.empty()) table.left_out.push_back(absl::StrCat(QuotedList(others), " (not shards)"));
  return shards;
}

void ReadFile(const fs::path& path, Table& table) {
  Blaming(path.native(), [&] {
    ReadAnyFormat(table.open(path), ExtensionOf(path), table);
    if (table.dense.rows() > 0 && table.sparse.rows > 0) {
      Fail(Reason::kInvalidData, "makes some shards dense and some sparse; save every shard alike");
    }
  });
  if (table.rows_of_first_shard == 0) table.rows_of_first_shard = table.rows();
}

}  // namespace

void ReadPath(const fs::path& path, Table& table) {
  if (std::error_code unreadable; !fs::is_directory(path, unreadable)) return ReadFile(path, table);
  table.shard_names = Blaming(path.native(), [&] { return ListShards(path, table); });
  for (const std::string& name : table.shard_names) ReadFile(path / name, table);
}

}  // namespace varibatch::io
