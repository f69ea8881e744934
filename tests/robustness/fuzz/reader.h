#pragma once

#include "core/data/dataset.h"
#include "core/io/mapped_file.h"
#include "core/io/text/svmlight.h"
#include "tests/robustness/fuzz/target.h"

namespace varibatch::fuzz {

// The options that the bits of one byte stand for.
inline io::Request RequestOf(uint8_t bits) {
  io::Request request;
  ReadOptions& options = request.options;
  if ((bits & 1) != 0) options.label_column = "-1";
  if ((bits & 2) != 0) options.columns = {"x*", ":2"};
  if ((bits & 4) != 0) options.drop_columns = {"0"};
  if ((bits & 6) == 6) options.attributes = {"1:"};
  if ((bits & 8) != 0) options.header = (bits & 16) != 0;
  if ((bits & 24) == 16) options.skip_lines = 1;
  if ((bits & 32) != 0) options.delimiter = ",";
  if ((bits & 64) != 0) options.decimal = ",";
  if ((bits & 128) != 0) request.labels_for = 3;
  return request;
}

// The input is a byte of options, then a file. `read(file, request)` gives its table.
template <typename Read>
int TryReader(const uint8_t* data, size_t size, const Read& read) {
  if (size == 0) return 0;
  return Try(data + 1, size - 1, [&](std::string_view file) {
    io::Table table = read(SharedBytes{std::make_shared<int>(), file}, RequestOf(data[0]));
    if (table.shape_is_open) io::SettleSvmlightColumns(table);
    for (io::AttributeCollector& attribute : table.attributes) std::move(attribute).Finish();
    // Making a dataset of more would test only the hash's speed.
    if (table.sparse.rows > 1000 || table.sparse.rows * table.sparse.columns > 100'000) return;
    if (!table.sparse.empty()) {
      Dataset::FromSparse(std::move(table.sparse), std::move(table.labels), /*keep_sparse=*/false);
    } else if (table.has_features()) {
      Dataset::Create(std::move(table.dense).Join(/*own=*/false), std::move(table.labels));
    }
  });
}

}  // namespace varibatch::fuzz
