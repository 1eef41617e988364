add_subdirectory(text)

taskloop_test(client_test LINK taskloop_client)
target_compile_definitions(client_test PRIVATE TASKLOOPD_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/taskloopd")
add_dependencies(client_test taskloopd)
set_target_properties(client_test cli_text_test PROPERTIES UNITY_BUILD ON)
