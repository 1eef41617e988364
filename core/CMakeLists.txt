taskloop_library(taskloop_core
  LINK absl::any_invocable absl::function_ref absl::status absl::statusor absl::time
       Threads::Threads)
add_library(taskloop::core ALIAS taskloop_core)
target_link_libraries(taskloop_core PRIVATE fmt::fmt spdlog::spdlog)
target_include_directories(taskloop_core PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(taskloop_core PUBLIC cxx_std_20)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Otherwise the task queue's prefetches for writing become ones for reading.
  target_compile_options(taskloop_core PRIVATE -mprfchw)
endif()

add_subdirectory(process)
