add_subdirectory(supervisor)

taskloop_library(taskloop_process LINK taskloop_core)
target_link_libraries(taskloop_process PRIVATE absl::strings fmt::fmt spdlog::spdlog)
add_dependencies(taskloop_process taskloop-supervisor)
