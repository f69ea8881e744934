// Runs a fuzz target on the files given, in a build that has no libFuzzer.
#include <fstream>
#include <iterator>
#include <span>
#include <vector>

#include "tests/robustness/fuzz/target.h"

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argc - 1)) {
    std::ifstream file(path, std::ios::binary);
    varibatch::fuzz::Expect(file.good(), path);
    const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    std::cerr << "Executed " << path << '\n';
  }
}
