# taskloop_messages needs only Protobuf. taskloop_services adds the gRPC stubs.

file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} taskloop/v1/*.proto)

# Generates the code and compiles nothing, which is enough for clang-tidy and editors.
add_custom_target(taskloop_generated)

function(generate_library name extension)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "PROTOC;LINK")
  list(TRANSFORM protos REPLACE "(.+)\\.proto" "${CMAKE_CURRENT_BINARY_DIR}/\\1.${extension}.cc"
       OUTPUT_VARIABLE sources)
  list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)
  add_custom_command(
    OUTPUT ${sources} ${headers}
    COMMAND protobuf::protoc -I. ${ARG_PROTOC} ${protos}
    DEPENDS ${protos}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  add_custom_target(${name}_generated DEPENDS ${sources})
  add_dependencies(taskloop_generated ${name}_generated)
  add_library(${name} STATIC ${sources})
  add_dependencies(${name} ${name}_generated)
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  set_target_properties(${name} PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
endfunction()

generate_library(taskloop_messages pb
  PROTOC --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
  LINK protobuf::libprotobuf)
# Protoc gives the statics of each file the same names.
set_target_properties(taskloop_messages PROPERTIES UNITY_BUILD OFF)

if(TASKLOOP_GRPC)
  generate_library(taskloop_services grpc.pb
    PROTOC --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
           --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
    LINK taskloop_messages gRPC::grpc++)
endif()
