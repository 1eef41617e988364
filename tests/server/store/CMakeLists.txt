# CTest runs it as one test, so that all its cases share one PostgreSQL.
taskloop_program(store_test LINK taskloop_postgres GTest::gmock GTest::gtest_main)
target_compile_definitions(store_test PRIVATE POSTGRES_PY="${PROJECT_SOURCE_DIR}/tests/e2e/postgres.py")
target_compile_options(store_test PRIVATE -O0)
set_target_properties(store_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME store_test COMMAND store_test)
set_tests_properties(store_test PROPERTIES TIMEOUT 300)
