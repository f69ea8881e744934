// A text table, read as features or as labels.
#include <algorithm>

#include "core/io/text/text_labels.h"
#include "core/io/text/text_table.h"
#include "tests/robustness/fuzz/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace vb = varibatch;
  const auto read = [](const vb::SharedBytes& file, const vb::io::Request& request) {
    if (request.labels_for) return vb::io::ReadTextLabels(file.bytes, request);
    vb::io::Table table = vb::io::ReadTextTable(file.bytes, request.options);
    const auto ends = std::ranges::count(file.bytes, '\n') + std::ranges::count(file.bytes, '\r');
    vb::fuzz::Expect(table.rows() <= ends + 1, "no more rows than lines");
    vb::fuzz::Expect(table.labels.empty() || table.labels.classes.size() == table.rows(),
                     "one label for each row");
    return table;
  };
  return vb::fuzz::TryReader(data, size, read);
}
