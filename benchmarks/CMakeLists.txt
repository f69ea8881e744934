add_executable(varibatch-stream-bench EXCLUDE_FROM_ALL stream_rate.cc)
target_link_libraries(varibatch-stream-bench PRIVATE varibatch_client)

add_library(avx2-only MODULE EXCLUDE_FROM_ALL avx2_only.cc)
target_link_libraries(avx2-only PRIVATE hwy::hwy)
set_target_properties(avx2-only PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
