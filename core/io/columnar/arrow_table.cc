#include "core/io/columnar/arrow_table.h"

#include <arrow/array/array_base.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "core/io/columnar/arrow_column.h"
#include "core/io/columnar/arrow_support.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

constexpr Index kValuesInBatch = Index{1} << 19;

// The columns in which pandas stored a data frame's index.
std::set<std::string> PandasIndex(const arrow::Schema& schema) {
  if (schema.metadata() == nullptr) return {};
  auto frame = nlohmann::json::parse(schema.metadata()->Get("pandas").ValueOr(""), nullptr,
                                     /*allow_exceptions=*/false);
  if (!frame.is_object()) return {};
  std::set<std::string> names;
  for (const nlohmann::json& column : frame["index_columns"]) {
    if (column.is_string()) names.insert(column.get<std::string>());
  }
  return names;
}

// Makes a Table of record batches.
class Collector {
 public:
  Collector(const arrow::Schema& schema, const Request& request) : names_(schema.field_names()) {
    const std::set<std::string> index = PandasIndex(schema);
    const auto kind_of = [&](Index i) {
      if (index.contains(names_[i]) || IsRowIndexName(names_[i])) return ColumnKind::kRowIndex;
      return KindOf(*schema.field(static_cast<int>(i))->type());
    };
    const Choice choice = ChooseColumns(names_, kind_of, request, table_);
    wanted_ = choice.features;
    feature_count_ = std::ssize(wanted_);
    if (choice.label) label_place_ = Want(*choice.label);
    for (const Index column : choice.attributes) attribute_places_.push_back(Want(column));
  }

  // The features' positions in the schema, then those of the other columns in use.
  const std::vector<Index>& wanted() const { return wanted_; }

  // `batch` has the wanted columns alone, in that order.
  void Add(const arrow::RecordBatch& batch, Index expected_rows = 0) {
    Check(batch.ValidateFull());
    if (batch.num_rows() == 0) return;
    const auto with_column = [&](Index i, const auto& use) {
      Blaming("column " + Quoted(names_[wanted_[i]]),
              [&] { use(*batch.column(static_cast<int>(i))); });
    };
    for (Index i = std::ssize(widths_); i < feature_count_; ++i) {
      with_column(i,
                  [&](const arrow::Array& column) { widths_.push_back(WidthOf(column, rows_)); });
    }
    const Index stride = std::reduce(widths_.begin(), widths_.end());
    float* out =
        stride == 0 ? nullptr : table_.dense.Append(batch.num_rows(), stride, expected_rows);
    for (Index i = 0; i < feature_count_; out += widths_[i++]) {
      with_column(i, [&](const arrow::Array& column) {
        CopyColumn(column, rows_, widths_[i], out, stride);
      });
    }
    if (label_place_) {
      with_column(*label_place_, [&](const arrow::Array& column) { AddLabels(column, labels_); });
    }
    for (size_t i = 0; i < attribute_places_.size(); ++i) {
      with_column(attribute_places_[i],
                  [&](const arrow::Array& column) { AddValues(column, table_.attributes[i]); });
    }
    rows_ += batch.num_rows();
  }

  // `batch` has every column.
  void AddWanted(const arrow::RecordBatch& batch) {
    Add(*Check(batch.SelectColumns({wanted_.begin(), wanted_.end()})));
  }

  Index rows() const { return rows_; }

  Table Finish() && {
    table_.labels = labels_.Finish();
    return std::move(table_);
  }

 private:
  // The column's place among the wanted, where it stands once however it is used.
  Index Want(Index column) {
    const Index place = std::ranges::find(wanted_, column) - wanted_.begin();
    if (place == std::ssize(wanted_)) wanted_.push_back(column);
    return place;
  }

  std::vector<std::string> names_;
  std::vector<Index> wanted_;
  Index feature_count_ = 0;
  std::optional<Index> label_place_;
  std::vector<Index> attribute_places_;
  std::vector<Index> widths_;
  Index rows_ = 0;
  LabelCollector labels_;
  Table table_;
};

std::shared_ptr<arrow::io::BufferReader> Input(const SharedBytes& file) {
  return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(file.bytes));
}

// Parquet stores each leaf of a nested column as a column of its own.
void AddLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) AddLeaves(child, leaves);
}

Index RowsInBatch(const parquet::RowGroupMetaData& group, const std::vector<int>& leaves) {
  double values = 1;
  for (const int leaf : leaves)
    values += static_cast<double>(group.ColumnChunk(leaf)->num_values());
  const double rows =
      kValuesInBatch * static_cast<double>(group.num_rows()) / std::max(values, 1.0);
  return static_cast<Index>(std::clamp<double>(rows, 16, 65'536));
}

}  // namespace

Table ReadParquet(const SharedBytes& file, const Request& request) try {
  parquet::arrow::FileReaderBuilder builder;
  Check(builder.Open(Input(file), parquet::ReaderProperties(ChargedPool())));
  parquet::ArrowReaderProperties properties;
  // Reading ahead would start threads, and the file is in memory already.
  properties.set_pre_buffer(false);
  const auto reader = Check(builder.memory_pool(ChargedPool())->properties(properties)->Build());
  std::shared_ptr<arrow::Schema> schema;
  Check(reader->GetSchema(&schema));
  Collector collector(*schema, request);
  std::vector<int> leaves;
  for (const Index column : collector.wanted()) {
    AddLeaves(reader->manifest().schema_fields[column], leaves);
  }
  const auto metadata = reader->parquet_reader()->metadata();
  for (int group = 0; group < metadata->num_row_groups(); ++group) {
    reader->set_batch_size(RowsInBatch(*metadata->RowGroup(group), leaves));
    const auto batches = Check(reader->GetRecordBatchReader({group}, leaves));
    while (const auto batch = Check(batches->Next())) collector.Add(*batch, metadata->num_rows());
  }
  if (collector.rows() != metadata->num_rows()) {
    Check(arrow::Status::Invalid("it claims ", metadata->num_rows(), " rows and has ",
                                 collector.rows()));
  }
  return std::move(collector).Finish();
} catch (const parquet::ParquetException& error) {
  Check(arrow::Status::Invalid(error.what()));
  throw;
}

Table ReadArrow(const SharedBytes& file, const Request& request) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.memory_pool = ChargedPool();
  options.use_threads = false;
  if (file.bytes.starts_with("ARROW1")) {
    const auto reader = Check(arrow::ipc::RecordBatchFileReader::Open(Input(file), options));
    Collector collector(*reader->schema(), request);
    for (int i = 0; i < reader->num_record_batches(); ++i) {
      collector.AddWanted(*Check(reader->ReadRecordBatch(i)));
    }
    return std::move(collector).Finish();
  }
  const auto input = Input(file);
  const auto reader = Check(arrow::ipc::RecordBatchStreamReader::Open(input, options));
  Collector collector(*reader->schema(), request);
  while (const auto batch = Check(reader->Next())) collector.AddWanted(*batch);
  Table table = std::move(collector).Finish();
  if (Check(input->Tell()) != std::ssize(file.bytes)) {
    Fail(Reason::kInvalidData, "goes on after the end of its Arrow stream; ",
         "keep each stream in a file of its own, and name their folder");
  }
  // The marker is optional, but it is the only sign that no batch was lost.
  if (!file.bytes.ends_with(std::string_view("\xff\xff\xff\xff\0\0\0\0", 8))) {
    table.left_out.emplace_back("any rows that were cut off (the stream has no end marker)");
  }
  return table;
}

}  // namespace varibatch::io
