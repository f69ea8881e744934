#include <arrow/array.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>

#include "core/io/columnar/arrow_support.h"
#include "core/io/columnar/batch_collector.h"
#include "core/io/formats.h"
#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

constexpr Index kValuesInBatch = Index{1} << 19;

// `next` gives each batch, and then null.
void ReadBatches(absl::FunctionRef<std::shared_ptr<arrow::RecordBatch>()> next, Table& table) {
  std::optional<BatchCollector> collector;
  while (const auto batch = next()) {
    Check(batch->Validate());
    if (batch->num_rows() == 0) continue;
    const auto column = [&](int i) {
      Check(batch->column(i)->ValidateFull());
      return batch->column(i);
    };
    if (!collector) collector.emplace(*batch->schema(), column, table);
    collector->Add(column, batch->num_rows());
  }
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

void ReadParquet(const SharedBytes& file, Table& table) try {
  parquet::arrow::FileReaderBuilder builder;
  parquet::ReaderProperties checked(ChargedPool());
  checked.set_page_checksum_verification(true);
  Check(builder.Open(InputOf(file.bytes), checked));
  parquet::ArrowReaderProperties properties;
  // Reading ahead would start threads, and the file is in memory already.
  properties.set_pre_buffer(false);
  const auto reader = Check(builder.memory_pool(ChargedPool())->properties(properties)->Build());
  std::shared_ptr<arrow::Schema> schema;
  Check(reader->GetSchema(&schema));
  const auto metadata = reader->parquet_reader()->metadata();
  if (metadata->num_rows() == 0) return;
  const auto leaves_of = [&](const std::vector<int>& columns) {
    std::vector<int> leaves;
    for (const int column : columns) AddLeaves(reader->manifest().schema_fields[column], leaves);
    return leaves;
  };
  const auto first_rows = [&](int column) {
    reader->set_batch_size(kSampleRows);
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      const auto batches = Check(reader->GetRecordBatchReader({group}, leaves_of({column})));
      if (const auto batch = Check(batches->Next())) return batch->column(0);
    }
    return Check(arrow::MakeEmptyArray(arrow::utf8()));
  };
  BatchCollector collector(*schema, first_rows, table);
  const std::vector<int> wanted = collector.wanted();
  const std::vector<int> leaves = leaves_of(wanted);
  for (int group = 0; group < metadata->num_row_groups(); ++group) {
    reader->set_batch_size(RowsInBatch(*metadata->RowGroup(group), leaves));
    const auto batches = Check(reader->GetRecordBatchReader({group}, leaves));
    while (const auto batch = Check(batches->Next())) {
      Check(batch->ValidateFull());
      const auto column = [&](int i) {
        return batch->column(
            static_cast<int>(std::ranges::lower_bound(wanted, i) - wanted.begin()));
      };
      collector.Add(column, batch->num_rows(), metadata->num_rows());
    }
  }
  if (collector.rows() == metadata->num_rows()) return;
  Check(arrow::Status::Invalid("it claims ", metadata->num_rows(), " rows and has ",
                               collector.rows()));
} catch (const parquet::ParquetException& error) {
  Check(arrow::Status::Invalid(error.what()));
}

void ReadArrow(const SharedBytes& file, Table& table) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.memory_pool = ChargedPool();
  options.use_threads = false;
  const auto input = InputOf(file.bytes);
  if (file.bytes.starts_with("ARROW1")) {
    const auto reader = Check(arrow::ipc::RecordBatchFileReader::Open(input, options));
    int next = 0;
    return ReadBatches(
        [&] {
          return next < reader->num_record_batches() ? Check(reader->ReadRecordBatch(next++))
                                                     : nullptr;
        },
        table);
  }
  const auto reader = Check(arrow::ipc::RecordBatchStreamReader::Open(input, options));
  ReadBatches([&] { return Check(reader->Next()); }, table);
  if (Check(input->Tell()) != std::ssize(file.bytes)) {
    Fail(Reason::kInvalidData, "goes on after the end of its Arrow stream; ",
         "keep each stream in a file of its own, and name their folder");
  }
  // The marker is optional, but it is the only sign that no batch was lost.
  if (!file.bytes.ends_with(std::string_view("\xff\xff\xff\xff\0\0\0\0", 8))) {
    table.left_out.emplace_back("any rows that were cut off (the stream has no end marker)");
  }
}

}  // namespace varibatch::io
