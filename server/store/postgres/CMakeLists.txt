find_package(PostgreSQL 14 REQUIRED)

taskloop_library(taskloop_postgres LINK taskloop_store PostgreSQL::PostgreSQL)
