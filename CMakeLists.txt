cmake_minimum_required(VERSION 3.28)
project(varibatch VERSION 0.2.0 LANGUAGES C CXX)

# Code that is built without NDEBUG does not link with a release build of Abseil.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(VARIBATCH_TESTS "Build the tests" ON)
option(VARIBATCH_CLIENT_ONLY "Build only the C++ client, which needs just gRPC and protobuf" OFF)

# Dependencies set this too. Left to them, a second configure changes every compiler command.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

# Generated code comes first, so that the warnings below leave it alone.
add_subdirectory(proto)
include_directories(${PROJECT_SOURCE_DIR})
# Most files would spend most of their time, in the compiler and in clang-tidy, on the same headers.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 17)
if(VARIBATCH_CLIENT_ONLY)
  add_subdirectory(client/cpp)
  include(cmake/install.cmake)
  return()
endif()

find_package(Eigen3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

# No contraction: a batch must not depend on which multiplications the compiler fused.
add_compile_options(-Wall -Wextra -Werror -ffp-contract=off -fopenmp-simd)
add_compile_definitions(VARIBATCH_VERSION="${PROJECT_VERSION}")

add_subdirectory(core)
add_subdirectory(server)
add_subdirectory(client)
include(cmake/install.cmake)
if(VARIBATCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
