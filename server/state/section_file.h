#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/io/mapped_file.h"

// The container of every file in a state directory: a versioned list of named, checksummed
// sections. docs/state-format.md gives the bytes.
namespace varibatch::server {

// A file has the lowest format version that has all of its sections.
constexpr uint32_t kFirstVersion = 1;
// Of a dataset with attributes or without features, and of signals that are not gradients.
constexpr uint32_t kSecondVersion = 2;

struct Section {
  template <typename T>
  static Section Of(std::string name, std::span<const T> values) {
    return {std::move(name), {reinterpret_cast<const char*>(values.data()), values.size_bytes()}};
  }

  // Up to 39 bytes.
  std::string name;
  std::string_view bytes;
  // The format version that a file needs for this section.
  uint32_t version = kFirstVersion;
};

// A file's bytes as consecutive pieces, which refer to the sections and to `header`.
std::vector<std::string_view> LayOutSections(std::span<const Section> sections,
                                             std::string& header);

// Files may follow one another as the records of a longer one. This is the distance to the next.
Index RecordSize(std::span<const Section> sections);

// A parsed file. Every failure is kDatasetDamaged.
class SectionFile {
 public:
  // Checks the header and the table. The bytes must be aligned as their values need.
  explicit SectionFile(SharedBytes file);

  Index record_size() const { return record_size_; }
  size_t section_count() const { return sections_.size(); }
  bool Has(const std::string& name) const { return sections_.contains(name); }

  // Whether it has these very sections, undamaged.
  bool Holds(std::span<const Section> sections) const;

  // A section, once its checksum has been checked.
  std::string_view Bytes(const std::string& name) const;

  // The same as an array, which shares the file's memory.
  template <typename T>
  Buffer<T> Values(const std::string& name) const {
    const std::string_view bytes = Bytes(name);
    if (bytes.size() % sizeof(T) != 0) {
      Fail(Reason::kDatasetDamaged, "section ", name, " ends within a value");
    }
    return {file_.owner, reinterpret_cast<const T*>(bytes.data()),
            static_cast<Index>(bytes.size() / sizeof(T))};
  }

  template <typename T>
  T Value(const std::string& name) const {
    const Buffer<T> values = Values<T>(name);
    if (values.size() != 1) Fail(Reason::kDatasetDamaged, "section ", name, " is not one value");
    return values[0];
  }

 private:
  struct Stored {
    std::string_view bytes;
    uint64_t checksum;
  };

  SharedBytes file_;
  Index record_size_ = 0;
  std::map<std::string, Stored> sections_;
};

}  // namespace varibatch::server
