#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace taskloop {

// An account in the system's user database.
struct User {
  std::string name;
  std::string home;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

// Finds the user with this name, or else this number. Fails unless commands can be run as that
// user, and would gain something by it.
absl::StatusOr<User> FindUserToRunAs(const std::string& name);

}  // namespace taskloop
