add_executable(varibatch-stream-bench EXCLUDE_FROM_ALL stream_rate.cc)
target_link_libraries(varibatch-stream-bench PRIVATE varibatch_client)
