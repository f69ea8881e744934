#pragma once

#include <string_view>

namespace varibatch::cli {

// The text of sampler.proto. CMake writes the definition.
extern const std::string_view kSamplerProto;

}  // namespace varibatch::cli
