#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/dataset.h"
#include "server/datasets/attribute_upload.h"

namespace varibatch::server {

// Puts an upload's chunks together. Nothing outside it changes until Finish has succeeded.
class Upload {
 public:
  // Refuses a shape that is past a limit before any data has been sent. Without features,
  // `columns` is 0.
  Upload(Index rows, Index columns, bool has_labels, Index most_bytes,
         std::optional<Index> sparse_entries = std::nullopt,
         std::span<const AttributeHeader> attributes = {});

  void AddFeatures(std::string_view bytes);
  void AddEntryColumns(std::string_view bytes);
  void AddRowEntries(std::span<const int64_t> counts);
  void AddLabels(std::span<const int64_t> labels);
  void AddLabelName(std::string_view name);
  void AddAttribute(std::string_view name, std::span<const int64_t> integers,
                    std::span<const double> reals);
  void AddAttributeText(std::string_view name, std::string_view text);

  std::shared_ptr<const Dataset> Finish() &&;

 private:
  // An array that arrives in pieces, which may end within a value.
  struct Incoming {
    void Add(std::string_view bytes);
    void RequireComplete() const;

    std::string_view field;
    std::string_view remedy;
    std::span<std::byte> room{};
    size_t filled = 0;
  };

  AttributeUpload& AttributeNamed(std::string_view name);

  // What the limit on an upload's size leaves for texts, whose sizes the header does not give.
  Index bytes_left_ = 0;
  // One of the two.
  Matrix dense_;
  SparseMatrix sparse_;
  Incoming features_{"features", "send float32 values"};
  Incoming entry_columns_{"entry_columns", "send an int32 for each of sparse_entries"};
  Index sparse_rows_ = 0;
  Buffer<int64_t> labels_;
  Index label_count_ = 0;
  std::vector<std::string> label_names_;
  std::map<std::string, AttributeUpload, std::less<>> attributes_;
};

}  // namespace varibatch::server
