// The tables, in the schema `taskloop`, and their format version.
#pragma once

#include <string>

#include <absl/status/status.h>

#include "server/store/postgres/connection.h"

namespace taskloop::server::postgres {

// Creates the tables if there are none. A schema that is newer or not taskloop's is refused with
// FAILED_PRECONDITION, and left untouched. Any number of servers may call it at once.
absl::Status PrepareSchema(const std::string& url);

// Fails the transaction if the format is not this server's.
void CheckFormat(Connection& db);

}  // namespace taskloop::server::postgres
