// An svmlight file.
#include "tests/robustness/fuzz/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace vb = varibatch;
  return vb::fuzz::TryReader(data, size, [](const vb::SharedBytes& file, vb::io::Table& table) {
    if (vb::io::IsSvmlight(file.bytes)) vb::io::ReadSvmlight(file.bytes, table);
  });
}
