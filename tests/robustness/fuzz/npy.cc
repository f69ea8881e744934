// A .npy file, read as features, as labels and as a vector.
#include "core/io/npy.h"

#include "core/data/dataset.h"
#include "tests/robustness/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace vb = varibatch;
  vb::fuzz::Try(data, size, [](std::string_view file) {
    // With an owner, float32 values are used where they lie.
    vb::Dataset::Create(vb::ToMatrix(vb::ParseNpy(file, std::make_shared<int>())));
  });
  vb::fuzz::Try(data, size, [](std::string_view file) {
    vb::io::ValueCollector labels;
    vb::AddVector(vb::ParseNpy(file), labels);
    std::move(labels).ToLabels();
  });
  return vb::fuzz::Try(data, size, [](std::string_view file) { vb::ToVector(vb::ParseNpy(file)); });
}
