// A vector that is written as text in a cell.
#include "absl/strings/str_format.h"
#include "core/io/text/vector_text.h"
#include "tests/robustness/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace vb = varibatch;
  return vb::fuzz::Try(data, size, [](std::string_view cell) {
    if (!vb::io::IsVectorText(cell)) vb::io::MayEncodeVector(cell);
    std::vector<float> values;
    vb::Index width = 0;
    vb::io::AppendVectorText(cell, values);
    vb::io::CheckVector(values, width);
    std::string printed = "[";
    for (const float value : values) absl::StrAppendFormat(&printed, "%.9g,", value);
    printed.back() = ']';
    std::vector<float> again;
    vb::io::AppendVectorText(printed, again);
    vb::fuzz::Expect(again == values, "a vector that was read can be printed and read again");
  });
}
