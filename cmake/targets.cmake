# A target is a directory: it is made of the .cc files in it, or of SOURCES if they are given.
#
#   taskloop_library(taskloop_cron LINK absl::time)
#   taskloop_program(taskloopd SOURCES main.cc LINK taskloop_rpc)
#   taskloop_test(cron_test LINK taskloop_cron)
#
# Most presets compile a target as one unity source, because parsing the headers of gRPC and
# Protobuf takes longer than compiling our code. So a file-local name must be unique in its target.

function(taskloop_configure_target name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINK")
  if(NOT ARG_SOURCES)
    file(GLOB ARG_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  target_sources(${name} PRIVATE ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endfunction()

function(taskloop_library name)
  add_library(${name} STATIC)
  taskloop_configure_target(${name} ${ARGN})
endfunction()

function(taskloop_program name)
  add_executable(${name})
  taskloop_configure_target(${name} ${ARGN})
endfunction()

function(taskloop_test name)
  taskloop_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  # Optimising a test takes far longer than running it.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()
