taskloop_test(cron_test LINK taskloop_cron)
target_compile_definitions(cron_test PRIVATE TASKLOOP_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}")
# The plain search of the property test is slow enough to repay this.
target_compile_options(cron_test PRIVATE -O1)
