find_package(prometheus-cpp CONFIG REQUIRED)

taskloop_library(taskloop_metrics LINK taskloop_engine)
target_link_libraries(taskloop_metrics PRIVATE prometheus-cpp::pull)
