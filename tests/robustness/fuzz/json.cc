// JSON Lines. They also reach the code that reads Arrow's lists, text and Spark's vectors.
#include "tests/robustness/fuzz/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace vb = varibatch;
  return vb::fuzz::TryReader(data, size, [](const vb::SharedBytes& file, vb::io::Table& table) {
    vb::io::ReadJsonLines({file.bytes}, table);
  });
}
