file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(varibatch ${sources})
target_link_libraries(varibatch PRIVATE
  varibatch_report varibatch_health_proto CLI11::CLI11 absl::log_initialize absl::log_globals)

# Files that would each spend most of their time on the same headers are compiled together.
set_target_properties(varibatch PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
file(GLOB commands CONFIGURE_DEPENDS *_command.cc *_commands.cc messages.cc served_dataset.cc)
set_source_files_properties(${commands} PROPERTIES UNITY_GROUP protocol)
# Parsing flags takes no time to run, and twice as long to compile when optimised.
set_source_files_properties(main.cc flag_groups.cc PROPERTIES COMPILE_OPTIONS -O0)
