#include "server/datasets/upload.h"

#include <cmath>

#include "core/base/error.h"

namespace varibatch::server {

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
               std::optional<Index> sparse_entries) {
  if (sparse_entries) {
    SparseMatrix::CheckShape(rows, columns, *sparse_entries);
  } else {
    Matrix::CheckShape(rows, columns);
  }
  const double bytes =
      sparse_entries ? static_cast<double>(*sparse_entries) * (sizeof(float) + sizeof(int32_t))
                     : static_cast<double>(rows) * static_cast<double>(columns) * sizeof(float);
  if (bytes > static_cast<double>(most_bytes)) {
    Fail(Reason::kLimitExceeded, rows, " rows of ", columns, " columns are ",
         std::ceil(bytes / (1 << 20)), " MiB, above the limit of ",
         static_cast<double>(most_bytes) / (1 << 20),
         " MiB; upload less, or raise --max-upload-size");
  }
  if (sparse_entries) {
    sparse_ = SparseMatrix::Allocate(rows, columns, *sparse_entries);
  } else {
    dense_ = Matrix::Zeros(rows, columns);
  }
  features_.room =
      std::as_writable_bytes(std::span(sparse_entries ? sparse_.values : dense_.values));
  entry_columns_.room = std::as_writable_bytes(std::span(sparse_.entry_columns));
  if (has_labels) labels_ = Buffer<int64_t>(rows);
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
  label_names_.emplace_back(name);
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
  if (sparse_.empty()) return Dataset::Create(std::move(dense_), std::move(labels));
  sparse_.Canonicalize();
  return Dataset::FromSparse(std::move(sparse_), std::move(labels), /*keep_sparse=*/false);
}

}  // namespace varibatch::server
