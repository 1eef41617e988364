find_package(CURL 7.87 REQUIRED)

taskloop_library(taskloop_runners LINK taskloop_common taskloop_messages taskloop_process)
target_link_libraries(taskloop_runners PRIVATE CURL::libcurl spdlog::spdlog)
