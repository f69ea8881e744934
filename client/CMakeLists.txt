add_subdirectory(cpp)
add_subdirectory(reference/train)
add_subdirectory(reference/compare)
add_subdirectory(reference/demo)
add_subdirectory(reference/report)
add_subdirectory(cli)

# A project of its own. It is named here only so that lint knows how to compile it.
add_executable(print-batches EXCLUDE_FROM_ALL examples/cpp/print_batches.cc)
target_link_libraries(print-batches PRIVATE varibatch::client)
