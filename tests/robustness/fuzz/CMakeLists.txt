option(VARIBATCH_FUZZ "Link the fuzz targets with libFuzzer, which needs Clang" OFF)

add_library(varibatch_fuzz_replay OBJECT replay.cc)
target_link_libraries(varibatch_fuzz_replay PRIVATE varibatch_base)
add_custom_target(fuzz-targets)

# Without libFuzzer, a target runs once on each file that it is given.
function(varibatch_fuzz_target name)
  add_executable(fuzz-${name} ${name}.cc)
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
  add_dependencies(fuzz-targets fuzz-${name})
  if(VARIBATCH_FUZZ)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz-${name} PRIVATE varibatch_fuzz_replay)
  endif()
endfunction()

foreach(format json npy npz safetensors svmlight text vector)
  varibatch_fuzz_target(${format} varibatch_io)
endforeach()
varibatch_fuzz_target(state varibatch_engine)
varibatch_fuzz_target(request varibatch_rpc)
