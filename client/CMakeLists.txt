taskloop_library(taskloop_client LINK taskloop_services taskloop_common absl::flat_hash_map)
target_include_directories(taskloop_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(taskloop_client PUBLIC cxx_std_20)
add_library(taskloop::client ALIAS taskloop_client)

add_subdirectory(cli)
