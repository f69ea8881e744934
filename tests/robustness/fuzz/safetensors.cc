// A safetensors file.
#include "tests/robustness/fuzz/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return varibatch::fuzz::TryReader(data, size, varibatch::io::ReadSafetensors);
}
