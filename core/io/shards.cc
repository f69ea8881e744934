#include "core/io/shards.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/io/formats.h"
#include "core/io/label_collector.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

namespace fs = std::filesystem;

// A word of the name that says which part of a dataset the file holds, if it has one.
std::string PartOf(const std::string& name) {
  static const std::set<std::string> parts = {"train", "test",  "val",   "valid", "validation",
                                              "dev",   "cache", "label", "labels"};
  const std::string lower = absl::AsciiStrToLower(name);
  for (const std::string_view word : absl::StrSplit(lower, absl::ByAnyChar("-_. 0123456789"))) {
    if (parts.contains(std::string(word))) return std::string(word);
  }
  return "";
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

std::vector<std::string> ListShards(const fs::path& folder, Table& table) {
  std::vector<std::string> shards;
  std::vector<std::string> others;
  for (const std::string& name : VisibleFiles(folder)) {
    const bool readme = absl::AsciiStrToLower(name).starts_with("readme");
    (IsDataExtension(ExtensionOf(name)) && !readme ? shards : others).push_back(name);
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

SparseMatrix Stack(const std::vector<SparseMatrix>& parts) {
  Index rows = 0;
  Index columns = 0;
  Index entries = 0;
  for (const SparseMatrix& part : parts) {
    rows += part.rows;
    columns = std::max(columns, part.columns);
    entries += part.entries();
  }
  SparseMatrix all = SparseMatrix::Allocate(rows, columns, entries);
  for (Index row = 0; const SparseMatrix& part : parts) {
    const Index first = all.starts[row];
    std::copy_n(part.entry_columns.data(), part.entries(), all.entry_columns.data() + first);
    std::copy_n(part.values.data(), part.entries(), all.values.data() + first);
    for (Index i = 1; i <= part.rows; ++i) all.starts[++row] = first + part.starts[i];
  }
  return all;
}

std::vector<std::string> AttributeNames(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.attributes.size());
  for (const AttributeCollector& attribute : table.attributes) names.push_back(attribute.name());
  return names;
}

// Puts shards' tables together.
class Stacker {
 public:
  explicit Stacker(Table& all) : all_(all) {}

  void Add(Table shard, const std::string& name) {
    if (shard.rows() == 0) return;
    if (first_name_.empty()) {
      first_name_ = name;
      all_.column_names = shard.column_names;
      all_.label_name = shard.label_name;
      all_.shape_is_open = shard.shape_is_open;
      for (const std::string& each : AttributeNames(shard)) all_.attributes.emplace_back(each);
    } else {
      RequireAlike(shard);
    }
    all_.dense.Append(std::move(shard.dense));
    if (!shard.sparse.empty()) sparse_.push_back(std::move(shard.sparse));
    labels_.Add(shard.labels);
    for (size_t i = 0; i < all_.attributes.size(); ++i) all_.attributes[i].Add(shard.attributes[i]);
    for (std::string& part : shard.left_out) {
      if (std::ranges::count(all_.left_out, part) == 0) all_.left_out.push_back(std::move(part));
    }
  }

  void Finish() {
    if (!sparse_.empty()) all_.sparse = Stack(sparse_);
    all_.labels = labels_.Finish();
  }

 private:
  void RequireAlike(const Table& shard) const {
    if (shard.column_names != all_.column_names) {
      Fail(Reason::kInvalidData, "has the columns (", QuotedList(shard.column_names), ") and ",
           Quoted(first_name_), " has (", QuotedList(all_.column_names),
           "); name those that they share with --columns");
    }
    if (AttributeNames(shard) != AttributeNames(all_)) {
      Fail(Reason::kInvalidData, "has the attributes (", QuotedList(AttributeNames(shard)),
           ") and ", Quoted(first_name_), " has (", QuotedList(AttributeNames(all_)),
           "); save every shard with the same columns in the same order");
    }
    if (shard.sparse.empty() != sparse_.empty() || shard.labels.empty() != (labels_.size() == 0) ||
        (!sparse_.empty() && !all_.shape_is_open && shard.sparse.columns != sparse_[0].columns)) {
      Fail(Reason::kInvalidData, "differs from ", Quoted(first_name_),
           " in its columns or labels; save every shard alike");
    }
  }

  Table& all_;
  std::string first_name_;
  std::vector<SparseMatrix> sparse_;
  LabelCollector labels_;
};

Table ReadFile(const fs::path& path, const Request& request) {
  return ReadTable(MapFile(path), ExtensionOf(path), request);
}

}  // namespace

Table ReadPath(const fs::path& path, const Request& request,
               std::vector<std::string>& shard_names) {
  if (std::error_code unreadable; !fs::is_directory(path, unreadable)) {
    return Blaming(path.native(), [&] { return ReadFile(path, request); });
  }
  Table all;
  Stacker stacker(all);
  shard_names = Blaming(path.native(), [&] { return ListShards(path, all); });
  for (const std::string& name : shard_names) {
    Blaming((path / name).native(), [&] { stacker.Add(ReadFile(path / name, request), name); });
  }
  Blaming(path.native(), [&] { stacker.Finish(); });
  return all;
}

}  // namespace varibatch::io
