taskloop_library(taskloop_core
  LINK absl::any_invocable absl::function_ref absl::status absl::statusor absl::time
       Threads::Threads)
add_library(taskloop::core ALIAS taskloop_core)
target_link_libraries(taskloop_core PRIVATE fmt::fmt spdlog::spdlog)
target_include_directories(taskloop_core PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(taskloop_core PUBLIC cxx_std_20)

add_subdirectory(process)
