add_library(varibatch_client STATIC
  batch_stream.cc client.cc connection.cc curriculum.cc feedback_stream.cc watchdog.cc)
add_library(varibatch::client ALIAS varibatch_client)
set_target_properties(varibatch_client PROPERTIES EXPORT_NAME client)
target_include_directories(varibatch_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(varibatch_client PUBLIC cxx_std_20)
target_link_libraries(varibatch_client PUBLIC varibatch_proto PRIVATE absl::strings)
