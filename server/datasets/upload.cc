#include "server/datasets/upload.h"

#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/data/attribute_names.h"
#include "core/data/unicode.h"
#include "server/base/name.h"

namespace varibatch::server {
namespace {

void CheckAttributeHeaders(std::span<const AttributeHeader> attributes, Index rows,
                           bool has_labels) {
  std::vector<std::string_view> names;
  for (const AttributeHeader& attribute : attributes) {
    ValidateName("attribute", attribute.name);
    names.push_back(attribute.name);
  }
  CheckAttributeNames(std::move(names), has_labels);
  if (!attributes.empty() && rows > std::numeric_limits<int32_t>::max()) {
    Fail(Reason::kLimitExceeded, "there are ", rows,
         " rows, above the limit of 2147483647 with attributes; split the dataset");
  }
}

}  // namespace

void Upload::Incoming::Add(std::string_view bytes) {
  if (bytes.size() > room.size() - filled) {
    Fail(Reason::kInvalidData, "the upload has more than the ", room.size(), " bytes of ", field,
         " that its header announced; ", remedy);
  }
  std::ranges::copy(std::as_bytes(std::span(bytes)), room.data() + filled);
  filled += bytes.size();
}

void Upload::Incoming::RequireComplete() const {
  if (filled == room.size()) return;
  Fail(Reason::kInvalidData, "the upload broke off after ", filled, " of ", room.size(),
       " bytes of ", field, "; nothing was stored, so send it again");
}

Upload::Upload(Index rows, Index columns, bool has_labels, Index most_bytes,
               std::optional<Index> sparse_entries, std::span<const AttributeHeader> attributes) {
  const bool featureless = columns == 0 && (has_labels || !attributes.empty());
  if (sparse_entries) {
    SparseMatrix::CheckShape(rows, columns, *sparse_entries);
  } else if (!featureless) {
    Matrix::CheckShape(rows, columns);
  } else if (rows < 1) {
    Fail(Reason::kInvalidData, "the dataset has ", rows, " rows; give at least one");
  }
  CheckAttributeHeaders(attributes, rows, has_labels);
  const double feature_bytes =
      sparse_entries ? static_cast<double>(*sparse_entries) * (sizeof(float) + sizeof(int32_t))
                     : static_cast<double>(rows) * static_cast<double>(columns) * sizeof(float);
  // Without features, nothing else would bound the labels.
  const size_t numbers_per_row = attributes.size() + (featureless && has_labels ? 1 : 0);
  const double bytes = feature_bytes + (static_cast<double>(rows) *
                                        static_cast<double>(numbers_per_row) * sizeof(int64_t));
  if (bytes > static_cast<double>(most_bytes)) {
    Fail(Reason::kLimitExceeded, rows, " rows of ", columns, " columns",
         attributes.empty() ? "" : absl::StrCat(" and ", attributes.size(), " attributes"), " are ",
         std::ceil(bytes / (1 << 20)), " MiB, above the limit of ",
         static_cast<double>(most_bytes) / (1 << 20),
         " MiB; upload less, or raise --max-upload-size");
  }
  bytes_left_ = most_bytes - static_cast<Index>(bytes);
  if (sparse_entries) {
    sparse_ = SparseMatrix::Allocate(rows, columns, *sparse_entries);
  } else {
    dense_ = {rows, columns, Buffer<float>(rows, columns)};
  }
  features_.room =
      std::as_writable_bytes(std::span(sparse_entries ? sparse_.values : dense_.values));
  entry_columns_.room = std::as_writable_bytes(std::span(sparse_.entry_columns));
  if (has_labels) labels_ = Buffer<int64_t>(rows);
  for (const AttributeHeader& attribute : attributes) {
    attributes_.try_emplace(attribute.name, attribute, rows);
  }
}

void Upload::AddFeatures(std::string_view bytes) { features_.Add(bytes); }

void Upload::AddEntryColumns(std::string_view bytes) { entry_columns_.Add(bytes); }

void Upload::AddRowEntries(std::span<const int64_t> counts) {
  for (const int64_t count : counts) {
    if (sparse_rows_ == sparse_.rows || count < 0 ||
        count > sparse_.values.size() - sparse_.starts[sparse_rows_]) {
      Fail(Reason::kInvalidData, "row_entries does not fit the header at row ", sparse_rows_,
           "; give one count for each row, adding up to sparse_entries");
    }
    sparse_.starts[sparse_rows_ + 1] = sparse_.starts[sparse_rows_] + count;
    ++sparse_rows_;
  }
}

void Upload::AddLabels(std::span<const int64_t> labels) {
  if (std::ssize(labels) > labels_.size() - label_count_) {
    Fail(Reason::kInvalidData, "the upload has more than the ", labels_.size(),
         " labels that its header announced; set has_labels, and give one label for each row");
  }
  std::ranges::copy(labels, labels_.data() + label_count_);
  label_count_ += std::ssize(labels);
}

void Upload::AddLabelName(std::string_view name) {
  if (labels_.empty()) {
    Fail(Reason::kInvalidData, "the upload has label names but no labels; set has_labels");
  }
  if (name.size() > Labels::kLongestName || std::ssize(label_names_) >= Labels::kMostClasses) {
    Fail(Reason::kLimitExceeded, "an upload may have ", Labels::kMostClasses, " label names of ",
         Labels::kLongestName, " bytes each; shorten the labels or group them");
  }
  label_names_.push_back(Composed(name));
}

AttributeUpload& Upload::AttributeNamed(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    Fail(Reason::kInvalidData, "a chunk has the attribute '", name.substr(0, 200),
         "', which the header did not announce; list it there");
  }
  return found->second;
}

void Upload::AddAttribute(std::string_view name, std::span<const int64_t> integers,
                          std::span<const double> reals) {
  AttributeUpload& attribute = AttributeNamed(name);
  attribute.AddIntegers(integers);
  attribute.AddReals(reals);
}

void Upload::AddAttributeText(std::string_view name, std::string_view text) {
  AttributeUpload& attribute = AttributeNamed(name);
  bytes_left_ -= static_cast<Index>(text.size() + sizeof(Index));
  if (bytes_left_ < 0) {
    Fail(Reason::kLimitExceeded, "the texts of the attribute '", name,
         "' take the upload above its limit; give a hash of each text in its place, or raise "
         "--max-upload-size");
  }
  attribute.AddText(text);
}

std::shared_ptr<const Dataset> Upload::Finish() && {
  features_.RequireComplete();
  entry_columns_.RequireComplete();
  if (sparse_rows_ < sparse_.rows || sparse_.entries() < sparse_.values.size()) {
    Fail(Reason::kInvalidData, "row_entries ends after ", sparse_rows_, " rows and ",
         sparse_.starts[sparse_rows_],
         " entries; give one count for each row, adding up to sparse_entries");
  }
  if (label_count_ < labels_.size()) {
    Fail(Reason::kInvalidData, "there are ", label_count_, " labels for ", labels_.size(),
         " rows; give one label for each row");
  }
  Labels labels = Labels::From(labels_, label_names_);
  std::vector<Attribute> attributes;
  attributes.reserve(attributes_.size());
  for (auto& [name, attribute] : attributes_) attributes.push_back(std::move(attribute).Finish());
  if (sparse_.empty()) {
    return Dataset::Create(std::move(dense_), std::move(labels), 0, std::move(attributes));
  }
  sparse_.Canonicalize();
  return Dataset::FromSparse(std::move(sparse_), std::move(labels), /*keep_sparse=*/false,
                             std::move(attributes));
}

}  // namespace varibatch::server
