# Builds a library of messages and stubs from the .proto files given.
function(varibatch_proto_library name)
  set(sources)
  foreach(file IN LISTS ARGN)
    string(REGEX REPLACE "\\.proto$" "" stem ${CMAKE_CURRENT_BINARY_DIR}/${file})
    list(APPEND sources ${stem}.pb.cc ${stem}.grpc.pb.cc ${stem}.pb.h ${stem}.grpc.pb.h)
  endforeach()
  add_custom_command(
    OUTPUT ${sources}
    COMMAND protobuf::protoc -I . --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
            --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  # Each file of stubs would spend most of its time on the same headers. Messages cannot be joined.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  list(FILTER sources INCLUDE REGEX "\\.grpc\\.pb\\.cc$")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP stubs)
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_link_libraries(${name} PUBLIC gRPC::grpc++ protobuf::libprotobuf)
endfunction()

varibatch_proto_library(varibatch_proto
  varibatch/v1/sampler.proto varibatch/v1/dataset.proto varibatch/v1/statistics.proto
  varibatch/v1/signals.proto varibatch/v1/selection.proto varibatch/v1/target.proto
  varibatch/v1/curriculum.proto varibatch/v1/config.proto varibatch/v1/service.proto)
# Apart from the rest, so that a user's program may link its own copy of the health protocol.
varibatch_proto_library(varibatch_health_proto grpc/health/v1/health.proto)
