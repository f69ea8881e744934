# The samplers' flags take their help from the comments in the protocol.
set(sampler_proto ${PROJECT_SOURCE_DIR}/proto/varibatch/v1/sampler.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sampler_proto})
file(READ ${sampler_proto} text)
file(CONFIGURE OUTPUT sampler_proto.cc @ONLY CONTENT [[
#include "client/cli/sampler_proto.h"
const std::string_view varibatch::cli::kSamplerProto = R"asset(@text@)asset";
]])

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(varibatch ${sources} ${CMAKE_CURRENT_BINARY_DIR}/sampler_proto.cc)
target_link_libraries(varibatch PRIVATE
  varibatch_report varibatch_health_proto CLI11::CLI11
  absl::log_initialize absl::log_globals)

# Parsing flags takes no time to run, and twice as long to compile when optimised.
set_source_files_properties(main.cc flag_groups.cc option_flags.cc PROPERTIES COMPILE_OPTIONS -O0)
