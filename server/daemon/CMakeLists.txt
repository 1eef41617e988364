find_package(tomlplusplus CONFIG REQUIRED)

taskloop_program(taskloopd LINK taskloop_metrics taskloop_rpc taskloop_postgres CLI11::CLI11 gRPC::gpr
                                OpenSSL::Crypto absl::synchronization tomlplusplus::tomlplusplus)
add_dependencies(taskloopd taskloop-supervisor)
