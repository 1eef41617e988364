taskloop_library(taskloop_rpc LINK taskloop_engine taskloop_runners)
target_link_libraries(taskloop_rpc PRIVATE taskloop_services gRPC::grpc++_reflection OpenSSL::SSL)
