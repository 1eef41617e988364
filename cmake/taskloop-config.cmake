# find_package(taskloop CONFIG) gives taskloop::core and taskloop::client.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_dependency(fmt CONFIG)
find_dependency(spdlog CONFIG)
find_dependency(OpenSSL)

# Debian's Protobuf has no CMake package, and CMake's own module cannot link newer releases.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_dependency(Protobuf)
endif()
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/taskloop-targets.cmake)
