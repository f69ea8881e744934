#include "core/data/row_ranges.h"

#include "absl/strings/str_join.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

// The first so many rows of a dataset.
struct Rows {
  const Dataset& dataset;
  Index count;
};

// value(part, row) for each row of each part.
template <typename T, typename Value>
Buffer<T> Collect(std::span<const Rows> parts, const Value& value) {
  Index total = 0;
  for (const Rows& part : parts) total += part.count;
  Buffer<T> values(total);
  T* next = values.data();
  for (size_t part = 0; part < parts.size(); ++part) {
    for (Index row = 0; row < parts[part].count; ++row) *next++ = value(part, row);
  }
  return values;
}

Labels JoinLabels(std::span<const Rows> parts) {
  if (parts[0].dataset.labels.empty()) return {};
  std::vector<std::string> names;
  std::vector<Index> starts;
  for (const Rows& part : parts) {
    starts.push_back(std::ssize(names));
    names.insert(names.end(), part.dataset.labels.names.begin(), part.dataset.labels.names.end());
  }
  const auto code_of = [&](size_t part, Index row) {
    return starts[part] + parts[part].dataset.ClassOf(row);
  };
  return Labels::From(Collect<int64_t>(parts, code_of), names);
}

Attribute JoinAttribute(std::span<const Rows> parts, size_t number) {
  const auto of = [&](size_t part) -> const Attribute& {
    return parts[part].dataset.attributes[number];
  };
  const auto has = [&](AttributeType type) {
    return of(0).type == type || of(parts.size() - 1).type == type;
  };
  if (has(AttributeType::kReal)) {
    return Attribute::OfReals(of(0).name, Collect<double>(parts, [&](size_t part, Index row) {
                                return of(part).Number(of(part).codes[row]);
                              }));
  }
  if (has(AttributeType::kInteger)) {
    return Attribute::OfIntegers(of(0).name, Collect<int64_t>(parts, [&](size_t part, Index row) {
                                   return of(part).integers[of(part).codes[row]];
                                 }));
  }
  std::vector<std::string_view> texts;
  std::vector<Index> starts;
  for (size_t part = 0; part < parts.size(); ++part) {
    starts.push_back(std::ssize(texts));
    for (Index start = 0; const Index end : of(part).text_ends) {
      texts.emplace_back(of(part).text.data() + start, end - start);
      start = end;
    }
  }
  const auto place_of = [&](size_t part, Index row) { return starts[part] + of(part).codes[row]; };
  return Attribute::OfTexts(of(0).name, Collect<int64_t>(parts, place_of), texts);
}

std::shared_ptr<const Dataset> WithColumnsOf(Matrix features, std::span<const Rows> parts) {
  std::vector<Attribute> attributes(parts[0].dataset.attributes.size());
  for (size_t i = 0; i < attributes.size(); ++i) attributes[i] = JoinAttribute(parts, i);
  return Dataset::Create(std::move(features), JoinLabels(parts), parts[0].dataset.projected_from,
                         std::move(attributes));
}

// All that must agree, for a message.
std::string FormOf(const Dataset& dataset) {
  const auto describe = [](std::string* text, const Attribute& attribute) {
    absl::StrAppend(text, "'", attribute.name, "' (",
                    attribute.type == AttributeType::kText ? "text" : "numbers", ")");
  };
  return absl::StrCat(dataset.source_columns(), dataset.projected_from > 0 ? " projected" : "",
                      " features, ", dataset.labels.empty() ? "no " : "", "labels and ",
                      dataset.attributes.empty() ? "no attributes" : "the attributes ",
                      absl::StrJoin(dataset.attributes, ", ", describe));
}

}  // namespace

std::shared_ptr<const Dataset> FirstRows(const std::shared_ptr<const Dataset>& dataset,
                                         Index rows) {
  if (rows == dataset->rows()) return dataset;
  const Matrix& all = dataset->features;
  const auto owner = std::const_pointer_cast<Dataset>(dataset);
  const Index size = rows * all.columns;
  Matrix features{rows,
                  all.columns,
                  {owner, all.values.data(), all.values.empty() ? 0 : size},
                  {owner, all.halves.data(), all.halves.empty() ? 0 : size},
                  all.half_format};
  return WithColumnsOf(std::move(features), std::array{Rows{*dataset, rows}});
}

std::shared_ptr<const Dataset> Concatenate(const Dataset& first, const Dataset& second) {
  if (FormOf(first) != FormOf(second)) {
    Fail(Reason::kInvalidData, "the dataset has ", FormOf(first), ", and the new rows have ",
         FormOf(second), "; give them the same, or upload all the rows again");
  }
  const Index rows = first.rows() + second.rows();
  Matrix features =
      first.has_features() ? Matrix::Zeros(rows, first.columns()) : Matrix{rows, 0, {}};
  if (first.has_features()) {
    const Index size = first.rows() * first.columns();
    first.features.Read(0, size, features.values.data());
    second.features.Read(0, second.rows() * second.columns(), features.values.data() + size);
  }
  return WithColumnsOf(std::move(features),
                       std::array{Rows{first, first.rows()}, Rows{second, second.rows()}});
}

}  // namespace varibatch
