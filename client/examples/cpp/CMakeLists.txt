# This is also a project of its own, which builds against an installed taskloop.
cmake_minimum_required(VERSION 3.25)
project(taskloop_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(taskloop CONFIG REQUIRED)
endif()

add_executable(example_client client.cc)
target_link_libraries(example_client PRIVATE taskloop::client)

add_executable(example_worker worker.cc)
target_link_libraries(example_worker PRIVATE taskloop::client)

add_executable(example_loop loop.cc)
target_link_libraries(example_loop PRIVATE taskloop::core)
