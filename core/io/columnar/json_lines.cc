#include <arrow/array.h>
#include <arrow/json/options.h>
#include <arrow/json/parser.h>

#include "absl/strings/ascii.h"
#include "core/io/columnar/arrow_column.h"
#include "core/io/columnar/arrow_support.h"
#include "core/io/columnar/batch_collector.h"
#include "core/io/formats.h"
#include "core/io/text/cells.h"
#include "core/io/text/records.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// Arrow builds nested arrays by recursion, so their depth is checked before it sees them.
void CheckJsonLine(Passage line) {
  constexpr Index kDeepest = 64;
  if (!line.text.starts_with('{') || !line.text.ends_with('}')) {
    Fail(Reason::kInvalidData, "line ", line.line, " (", Quoted(line.text),
         ") is not a whole JSON ",
         "object; write an object on each line, or pass over titles with --skip-lines");
  }
  // Few lines have so many brackets at all, and counting them is quick.
  int brackets = 0;
#pragma omp simd reduction(+ : brackets)
  for (size_t at = 0; at < line.text.size(); ++at)
    brackets += (line.text[at] | ('[' ^ '{')) == '{' ? 1 : 0;
  Index depth = 0;
  for (size_t at = 0; brackets > kDeepest && at < line.text.size(); ++at) {
    const char c = line.text[at];
    if (c == '"') {
      ++at;
      while (at < line.text.size() && line.text[at] != '"') at += line.text[at] == '\\' ? 2 : 1;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kDeepest) {
      Fail(Reason::kLimitExceeded, "line ", line.line, " is nested deeper than the limit of ",
           kDeepest, " levels; flatten it");
    }
  }
}

// Parses and removes the first lines. Numbers stay text, so that only those in use are converted.
std::shared_ptr<arrow::StructArray> TakeJsonBlock(Passage& rest, Index first_row) {
  const std::string_view text = rest.text;
  for (size_t rows = 0; !rest.text.empty() && rows < kSampleRows &&
                        (rows == 0 || text.size() - rest.text.size() < kSampleBytes);) {
    const Passage line = TakeLimitedLine(rest);
    const std::string_view object = absl::StripAsciiWhitespace(line.text);
    if (object.empty()) continue;
    CheckJsonLine({object, line.line});
    ++rows;
  }
  std::unique_ptr<arrow::json::BlockParser> parser;
  Check(arrow::json::BlockParser::Make(ChargedPool(), arrow::json::ParseOptions::Defaults(),
                                       &parser));
  const arrow::Status parsed = parser->Parse(
      std::make_shared<arrow::Buffer>(text.substr(0, text.size() - rest.text.size())));
  if (parsed.IsInvalid()) {
    const std::string_view cause = parsed.message();
    Fail(Reason::kInvalidData, "row ", first_row + parser->num_rows(), " (counting from 0) has a ",
         Escaped(cause.substr(0, cause.rfind(" in row "))),
         "; write valid JSON, with one type for each key");
  }
  Check(parsed);
  std::shared_ptr<arrow::Array> block;
  Check(parser->Finish(&block));
  return std::static_pointer_cast<arrow::StructArray>(block);
}

}  // namespace

void ReadJsonLines(Passage rest, Table& table) {
  std::shared_ptr<arrow::StructArray> block = TakeJsonBlock(rest, 0);
  const arrow::Schema schema(block->type()->fields());
  const auto column = [&](int i) {
    const auto array = block->GetFieldByName(schema.field(i)->name());
    return array != nullptr ? array : std::make_shared<arrow::NullArray>(block->length());
  };
  BatchCollector collector(schema, column, table);
  const bool unasked =
      table.options.columns.empty() && !table.options.no_features && !table.labels_for;
  for (; block->length() > 0; block = TakeJsonBlock(rest, collector.rows())) {
    for (int i = 0; unasked && i < block->num_fields(); ++i) {
      const arrow::Field& field = *block->type()->field(i);
      const auto first = schema.GetFieldByName(field.name());
      if (first != nullptr && first->type()->id() != arrow::Type::NA) continue;
      const ColumnKind kind = KindOf(field, [&] { return block->field(i); });
      if (kind != ColumnKind::kVectors && kind != ColumnKind::kTextVectors &&
          (kind != ColumnKind::kNumbers || !table.numbers_unasked))
        continue;
      Fail(Reason::kInvalidData, "has numbers under ", Quoted(field.name()), " that its first ",
           collector.rows(), " rows lack; fill them in, or name the features with --columns");
    }
    // Arrow drops the nulls before a list's first value, and so shifts the values of later rows.
    for (const int i : collector.wanted()) {
      if (column(i)->Validate().ok()) continue;
      Fail(Reason::kInvalidData, "column ", Quoted(schema.field(i)->name()), ": row ",
           collector.rows(),
           " (counting from 0), or the next that has a list, begins with null; fill it in");
    }
    collector.Add(column, block->length());
  }
}

}  // namespace varibatch::io
