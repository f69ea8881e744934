find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(utf8_range CONFIG REQUIRED)

# Everything that needs no gRPC, so that it can be tested, fuzzed and run under TSan by itself.
file(GLOB sources CONFIGURE_DEPENDS
  access/*.cc base/*.cc curricula/*.cc datasets/*.cc monitoring/*.cc signals/*.cc state/*.cc streaming/*.cc)
add_library(varibatch_engine STATIC engine.cc ${sources})
target_link_libraries(varibatch_engine
  PUBLIC varibatch_curriculum varibatch_io varibatch_stats utf8_range::utf8_validity
  PRIVATE absl::time nlohmann_json::nlohmann_json OpenSSL::Crypto prometheus-cpp::pull)

file(GLOB sources CONFIGURE_DEPENDS rpc/*.cc)
add_library(varibatch_rpc STATIC ${sources})
target_link_libraries(varibatch_rpc
  PUBLIC varibatch_engine varibatch_proto
  PRIVATE varibatch_health_proto gRPC::grpc++_reflection absl::log_initialize)

add_executable(varibatch-server main.cc flags.cc)
target_link_libraries(varibatch-server PRIVATE varibatch_rpc CLI11::CLI11)
# Parsing flags takes no time to run, and twice as long to compile when optimised.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O0)
