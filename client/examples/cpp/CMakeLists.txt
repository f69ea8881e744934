cmake_minimum_required(VERSION 3.28)
project(varibatch_example LANGUAGES C CXX)

find_package(varibatch 0.2 REQUIRED)
add_executable(print-batches print_batches.cc)
target_link_libraries(print-batches PRIVATE varibatch::client)
