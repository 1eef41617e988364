find_package(SQLite3 REQUIRED)

taskloop_library(taskloop_store LINK taskloop_common taskloop_messages absl::flat_hash_map
                                     SQLite::SQLite3)

add_subdirectory(postgres)
