#include "server/state/file_cache.h"

#include "core/base/inputs.h"
#include "server/state/dataset_sections.h"
#include "server/state/user_file.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

// Where the features lie in their file.
struct Placement {
  Index rows;
  Index columns;
  Index offset;
  // A HalfFormat, or -1 for floats.
  Index half_format;
};

std::string_view BytesOf(const Matrix& features) {
  return features.halves.empty() ? Section::Of<float>("", features.values).bytes
                                 : Section::Of<uint16_t>("", features.halves).bytes;
}

// Whatever keeps a file from being read is for the reader to report.
std::string FingerprintOf(const fs::path& path) try {
  if (!fs::is_directory(path)) return UserFile(path).Fingerprint();
  std::set<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().filename();
    files.insert(Inputs(name, entry.is_directory() ? "" : FingerprintOf(entry)).id());
  }
  return Inputs(files).id();
} catch (const std::exception&) {
  return "unreadable";
}

std::string KeyOf(const DatasetSource& source) {
  const ReadOptions& how = source.options;
  return Inputs(source.features.native(), FingerprintOf(source.features), source.labels.native(),
                FingerprintOf(source.labels), how.label_column, how.columns, how.drop_columns,
                how.attributes, how.no_features, how.keep_missing, how.standardize,
                how.header.has_value(), how.header.value_or(false), how.skip_lines.value_or(-1),
                how.delimiter, how.decimal)
      .id();
}

}  // namespace

void FileCache::KeepOnly(const std::set<std::string>& names) const {
  std::set<std::string> kept;
  for (const std::string& name : names) kept.insert(HashText(name));
  for (const DurableFolder* folder : {&records_, &features_}) {
    for (const std::string& id : folder->Ids()) {
      if (!kept.contains(id)) folder->Discard(id);
    }
  }
}

std::shared_ptr<const Dataset> FileCache::Read(const std::string& name, DatasetSource source,
                                               std::string& summary) const {
  // Made first, so that a change from here on makes the next start read the files again.
  const std::string key = build_id_ + KeyOf(source);
  const std::string id = HashText(name);
  if (auto recalled = Recall(id, key, summary)) return recalled;
  records_.Discard(id);
  features_.Discard(id);

  struct Made {
    std::weak_ptr<void> owner;
    std::string_view bytes;
    fs::path path;
  };
  std::vector<Made> copies;
  source.open = [&](const fs::path& path) -> SharedBytes {
    const UserFile::Copy copy = UserFile(path).CopyInto(folder_, /*with_name=*/true);
    copies.push_back({copy.owner, copy.bytes, copy.path});
    return {copy.owner, copy.bytes};
  };
  ReadReport report;
  auto dataset = ReadDataset(source, &report);
  summary = report.summary;
  const std::string_view features = BytesOf(dataset->features);
  const auto holder = std::ranges::find_if(copies, [&](const Made& copy) {
    return !copy.owner.expired() && std::less_equal()(copy.bytes.data(), features.data()) &&
           std::less()(features.data(), std::to_address(copy.bytes.end()));
  });
  if (holder != copies.end()) {
    features_.Adopt(id, holder->path);
  } else {
    features_.WriteBytes(id, {&features, 1});
  }
  Record(id, key, *dataset, holder != copies.end() ? features.data() - holder->bytes.data() : 0,
         summary);
  return dataset;
}

void FileCache::Record(const std::string& id, std::string_view key, const Dataset& dataset,
                       Index offset, std::string_view summary) const {
  const Matrix& features = dataset.features;
  const Placement placement{
      features.rows, features.columns, offset,
      features.halves.empty() ? -1 : static_cast<Index>(features.half_format)};
  const std::string fingerprint = FingerprintOf(features_.PathOf(id));
  std::vector<Section> sections = {{"key", key},
                                   {"summary", summary},
                                   {"fingerprint", fingerprint},
                                   {"features_id", dataset.features_id},
                                   {"labelled_id", dataset.labelled_id},
                                   Section::Of<Placement>("placement", {&placement, 1})};
  const DatasetSections content(dataset);
  std::ranges::copy_if(content.sections(), std::back_inserter(sections),
                       [](const Section& section) { return section.name != "features"; });
  records_.Write(id, sections);
}

std::shared_ptr<const Dataset> FileCache::Recall(const std::string& id, std::string_view key,
                                                 std::string& summary) const try {
  const SectionFile record = records_.Read(id);
  const fs::path path = features_.PathOf(id);
  if (record.Bytes("key") != key || record.Bytes("fingerprint") != FingerprintOf(path))
    return nullptr;
  const auto [rows, columns, offset, half_format] = record.Value<Placement>("placement");
  Matrix features{rows, columns, {}};
  if (columns > 0) {
    const SharedBytes file = MapFile(path);
    const void* first = file.bytes.data() + offset;
    if (half_format < 0) {
      features.values = {file.owner, static_cast<const float*>(first), rows * columns};
    } else {
      features.halves = {file.owner, static_cast<const uint16_t*>(first), rows * columns};
      features.half_format = static_cast<HalfFormat>(half_format);
    }
  }
  summary = record.Bytes("summary");
  return DatasetSections::DecodeBeside(std::move(features), record);
} catch (const Error&) {
  return nullptr;
}

}  // namespace varibatch::server
