# One library for each folder, from all its sources.
function(varibatch_core_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(varibatch_${folder} STATIC ${sources})
  target_link_libraries(varibatch_${folder} PUBLIC ${ARGN})
endfunction()

varibatch_core_library(base
  absl::strings absl::str_format absl::synchronization absl::time Threads::Threads ${XXHASH_LIBRARY})
varibatch_core_library(simd varibatch_base hwy::hwy)
varibatch_core_library(data varibatch_simd)
varibatch_core_library(io varibatch_data)
varibatch_core_library(kernel varibatch_data varibatch_simd)
varibatch_core_library(steps varibatch_data)
varibatch_core_library(plan varibatch_kernel varibatch_steps absl::flat_hash_set absl::flat_hash_map)
varibatch_core_library(curriculum varibatch_plan)
varibatch_core_library(estimate varibatch_plan)
varibatch_core_library(epochs varibatch_plan)
varibatch_core_library(methods varibatch_estimate varibatch_epochs)
varibatch_core_library(prepare varibatch_methods)
varibatch_core_library(stats varibatch_prepare)

# Highway includes each of these files once for each instruction set.
set_target_properties(varibatch_simd PROPERTIES UNITY_BUILD OFF)

find_package(ICU REQUIRED COMPONENTS uc)
target_link_libraries(varibatch_data PRIVATE ICU::uc)

find_package(re2 CONFIG REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
target_link_libraries(varibatch_io PUBLIC absl::flat_hash_map PRIVATE
  Parquet::parquet_shared ${ZIP_LIBRARY} nlohmann_json::nlohmann_json re2::re2)

target_link_libraries(varibatch_kernel PRIVATE Eigen3::Eigen)
# Eigen would size its blocks by the CPU's caches, which changes the order of its sums.
target_compile_definitions(varibatch_kernel PRIVATE EIGEN_NO_CPUID EIGEN_DONT_PARALLELIZE)
