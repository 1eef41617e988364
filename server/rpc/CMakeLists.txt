taskloop_library(taskloop_rpc LINK taskloop_engine taskloop_runners)
target_link_libraries(taskloop_rpc PRIVATE taskloop_services gRPC::grpc++_reflection OpenSSL::SSL)

# gRPC serves health without Protobuf's descriptors, and reflection needs them.
find_path(GRPC_HEALTH_PROTO_DIR health.proto PATH_SUFFIXES share/grpc-proto/grpc/health/v1
          PATHS /usr REQUIRED)
add_custom_command(
  OUTPUT health.pb.cc health.pb.h
  COMMAND protobuf::protoc -I${GRPC_HEALTH_PROTO_DIR} --cpp_out=. health.proto)
add_custom_target(taskloop_health_generated DEPENDS health.pb.cc)
add_dependencies(taskloop_generated taskloop_health_generated)
add_library(taskloop_health STATIC health.pb.cc)
add_dependencies(taskloop_health taskloop_health_generated)
target_include_directories(taskloop_health SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(taskloop_health PUBLIC protobuf::libprotobuf)
set_target_properties(taskloop_health PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
target_link_libraries(taskloop_rpc PRIVATE taskloop_health)
