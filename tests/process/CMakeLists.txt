taskloop_test(process_test LINK taskloop_process absl::strings)
target_compile_definitions(process_test PRIVATE SUPERVISOR="$<TARGET_FILE:taskloop-supervisor>")
