#include "server/state/section_file.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace varibatch::server {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'V', 'B', 'S', 'T', 'A', 'T', 'E', '\n'};
constexpr Index kAlignment = 64;
constexpr std::array<char, kAlignment> kPadding{};

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kFirstVersion;
  uint32_t section_count = 0;
  uint64_t table_checksum = 0;
};

struct TableEntry {
  std::array<char, 40> name{};
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

static_assert(sizeof(Header) == 24 && sizeof(TableEntry) == 64);

uint64_t Checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename T>
T ReadAt(std::string_view bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

void Require(bool holds, std::string_view problem) {
  if (!holds) Fail(Reason::kDatasetDamaged, problem);
}

}  // namespace

std::vector<std::string_view> LayOutSections(std::span<const Section> sections,
                                             std::string& header) {
  std::vector<std::string_view> pieces(1);
  std::string table;
  uint32_t version = kFirstVersion;
  auto end = static_cast<Index>(sizeof(Header) + sections.size() * sizeof(TableEntry));
  for (const Section& section : sections) {
    const Index offset = RoundUp(end, kAlignment);
    TableEntry entry{.offset = static_cast<uint64_t>(offset),
                     .size = section.bytes.size(),
                     .checksum = Checksum(section.bytes)};
    section.name.copy(entry.name.data(), entry.name.size() - 1);
    version = std::max(version, section.version);
    table += BytesOf(entry);
    pieces.emplace_back(kPadding.data(), offset - end);
    pieces.push_back(section.bytes);
    end = offset + std::ssize(section.bytes);
  }
  const Header start{.version = version,
                     .section_count = static_cast<uint32_t>(sections.size()),
                     .table_checksum = Checksum(table)};
  header = absl::StrCat(BytesOf(start), table);
  pieces[0] = header;
  return pieces;
}

Index RecordSize(std::span<const Section> sections) {
  Index size = RoundUp(sizeof(Header) + sections.size() * sizeof(TableEntry), kAlignment);
  for (const Section& section : sections) size += RoundUp(std::ssize(section.bytes), kAlignment);
  return size;
}

SectionFile::SectionFile(SharedBytes file) : file_(std::move(file)) {
  const std::string_view bytes = file_.bytes;
  Require(bytes.size() >= sizeof(Header), "it is cut short");
  const auto header = ReadAt<Header>(bytes, 0);
  Require(header.magic == kMagic, "it is not a state file");
  Require(header.version >= kFirstVersion && header.version <= kSecondVersion,
          absl::StrCat("it has format version ", header.version, ", and this server reads ",
                       kFirstVersion, " to ", kSecondVersion));
  const size_t table_size = size_t{header.section_count} * sizeof(TableEntry);
  const std::string_view table = bytes.substr(sizeof(Header), table_size);
  Require(table.size() == table_size, "it is cut short");
  Require(Checksum(table) == header.table_checksum, "its table fails the checksum");
  record_size_ = RoundUp(sizeof(Header) + table_size, kAlignment);
  for (size_t at = 0; at < table_size; at += sizeof(TableEntry)) {
    const auto entry = ReadAt<TableEntry>(table, at);
    Require(entry.offset <= bytes.size() && entry.size <= bytes.size() - entry.offset,
            "it is cut short");
    Require(entry.offset % kAlignment == 0 && entry.name.back() == '\0', "its table is malformed");
    record_size_ = std::max(record_size_, RoundUp(entry.offset + entry.size, kAlignment));
    const Stored stored{bytes.substr(entry.offset, entry.size), entry.checksum};
    Require(sections_.try_emplace(entry.name.data(), stored).second, "it repeats a section");
  }
}

bool SectionFile::Holds(std::span<const Section> sections) const try {
  return std::ranges::all_of(
      sections, [this](const Section& section) { return Bytes(section.name) == section.bytes; });
} catch (const Error&) {
  return false;
}

std::string_view SectionFile::Bytes(const std::string& name) const {
  const auto found = sections_.find(name);
  Require(found != sections_.end(), absl::StrCat("it lacks section ", name));
  const auto& [bytes, checksum] = found->second;
  Require(Checksum(bytes) == checksum, absl::StrCat("section ", name, " fails its checksum"));
  return bytes;
}

}  // namespace varibatch::server
