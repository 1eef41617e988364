add_subdirectory(supervisor)

taskloop_library(taskloop_process LINK taskloop_core)
target_link_libraries(taskloop_process PRIVATE fmt::fmt spdlog::spdlog)
add_dependencies(taskloop_process taskloop-supervisor)
