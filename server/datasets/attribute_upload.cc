#include "server/datasets/attribute_upload.h"

#include "core/base/error.h"
#include "core/data/unicode.h"

namespace varibatch::server {

AttributeUpload::AttributeUpload(AttributeHeader header, Index rows)
    : header_(std::move(header)),
      rows_(rows),
      integers_(header_.type == AttributeType::kReal ? 0 : rows),
      reals_(header_.type == AttributeType::kReal ? rows : 0) {}

void AttributeUpload::RequireField(bool fits_type, std::string_view field) const {
  if (fits_type) return;
  Fail(Reason::kInvalidData, "a chunk of the attribute '", header_.name, "' has ", field,
       ", which its type does not take; send those of the type in the header");
}

template <typename T>
void AttributeUpload::Append(std::span<const T> values, Buffer<T>& room) {
  if (std::ssize(values) > rows_ - filled_) {
    Fail(Reason::kInvalidData, "the attribute '", header_.name, "' has more values than the ",
         rows_, " rows; give one value for each row");
  }
  std::ranges::copy(values, room.data() + filled_);
  filled_ += std::ssize(values);
}

void AttributeUpload::AddIntegers(std::span<const int64_t> values) {
  if (values.empty()) return;
  RequireField(header_.type != AttributeType::kReal, "integers");
  Append(values, integers_);
}

void AttributeUpload::AddReals(std::span<const double> values) {
  if (values.empty()) return;
  RequireField(header_.type == AttributeType::kReal, "reals");
  Append(values, reals_);
}

void AttributeUpload::AddText(std::string_view text) {
  RequireField(header_.type == AttributeType::kText, "texts");
  if (text.size() > Attribute::kLongestText) {
    Fail(Reason::kLimitExceeded, "the attribute '", header_.name, "' has a text of ", text.size(),
         " bytes, above the limit of ", Attribute::kLongestText,
         "; give a hash of each text in its place");
  }
  texts_.Add(Composed(text));
}

Attribute AttributeUpload::Finish() && {
  const AttributeUpload spent = std::move(*this);
  const auto& [name, type] = spent.header_;
  if (spent.filled_ < spent.rows_) {
    Fail(Reason::kInvalidData, "the attribute '", name, "' has ", spent.filled_, " values for ",
         spent.rows_, " rows; give one value for each row");
  }
  if (type == AttributeType::kInteger) return Attribute::OfIntegers(name, spent.integers_);
  if (type == AttributeType::kReal) return Attribute::OfReals(name, spent.reals_);
  return Attribute::OfTexts(name, spent.integers_, spent.texts_.values());
}

}  // namespace varibatch::server
