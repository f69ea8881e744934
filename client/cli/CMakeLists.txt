file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(varibatch ${sources})
target_link_libraries(varibatch PRIVATE
  varibatch_report varibatch_health_proto CLI11::CLI11 absl::log_initialize absl::log_globals)

# Parsing flags takes no time to run, and twice as long to compile when optimised.
set_source_files_properties(main.cc flag_groups.cc PROPERTIES COMPILE_OPTIONS -O0)
