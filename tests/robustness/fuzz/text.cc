// A text table or word vectors, read as features or as labels.
#include <algorithm>

#include "core/io/text/layout.h"
#include "tests/robustness/fuzz/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace vb = varibatch;
  const auto read = [](const vb::SharedBytes& file, vb::io::Table& table) {
    if (table.labels_for) return vb::io::ReadTextLabels(file.bytes, table);
    const auto words = vb::io::FindWordVectors({file.bytes}, table.options);
    vb::io::ReadTextTable(words ? *words : vb::io::FindLayout({file.bytes}, table.options), table);
    const auto ends = std::ranges::count(file.bytes, '\n') + std::ranges::count(file.bytes, '\r');
    vb::fuzz::Expect(table.rows() <= ends + 1, "no more rows than lines");
    vb::fuzz::Expect(table.labels.size() == 0 || table.labels.size() == table.rows(),
                     "one label for each row");
  };
  return vb::fuzz::TryReader(data, size, read);
}
