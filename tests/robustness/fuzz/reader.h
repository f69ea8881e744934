#pragma once

#include "core/data/dataset.h"
#include "core/data/missing_values.h"
#include "core/io/formats.h"
#include "core/io/non_features.h"
#include "core/io/text/svmlight.h"
#include "tests/robustness/fuzz/target.h"

namespace varibatch::fuzz {

// The options that the bits of one byte stand for.
inline io::Table TableFor(uint8_t bits) {
  io::Table table;
  ReadOptions& options = table.options;
  if ((bits & 1) != 0) options.label_column = "-1";
  if ((bits & 2) != 0) options.columns = {"x*", ":2"};
  if ((bits & 4) != 0) options.drop_columns = {"0"};
  if ((bits & 6) == 6) options.attributes = {"1:"};
  if ((bits & 8) != 0) options.header = (bits & 16) != 0;
  if ((bits & 24) == 16) options.skip_lines = 1;
  if ((bits & 32) != 0) options.delimiter = ",";
  if ((bits & 64) != 0) options.decimal = ",";
  if ((bits & 128) != 0) table.labels_for = 3;
  return table;
}

// The input is a byte of options, then a file. `read(file, table)` adds its rows.
template <typename Read>
int TryReader(const uint8_t* data, size_t size, const Read& read) {
  if (size == 0) return 0;
  return Try(data + 1, size - 1, [&](std::string_view file) {
    io::Table table = TableFor(data[0]);
    read(SharedBytes{std::make_shared<int>(), file}, table);
    const Index first_column = table.svmlight ? io::SettleSvmlightColumns(table, nullptr) : 0;
    for (io::ValueCollector& attribute : table.attributes) {
      RefuseMissingValues(std::move(attribute).ToAttribute(), "an attribute", "--keep-missing");
    }
    Labels labels = std::move(table.labels).ToLabels();
    RefuseMissingValues(Attribute::OfLabels("", labels), "the label", "--keep-missing");
    // Making a dataset of more would test only the hash's speed.
    if (table.sparse.rows > 1000 || table.sparse.rows * table.sparse.columns > 100'000) return;
    if (table.sparse.rows > 0) {
      Dataset::FromSparse(std::move(table.sparse).Join(first_column), std::move(labels),
                          /*keep_sparse=*/false);
    } else if (table.dense.rows() > 0) {
      Matrix features = std::move(table.dense).Join(/*own=*/false);
      if (table.numbers_unasked && features.columns == std::ssize(table.column_names)) {
        io::RemoveColumns(io::FindIds(features, table, !labels.empty()), features, table);
      }
      Dataset::Create(std::move(features), std::move(labels));
    }
  });
}

}  // namespace varibatch::fuzz
