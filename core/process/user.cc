#include "core/process/user.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <optional>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

namespace taskloop {
namespace {

std::vector<gid_t> GroupsOf(const passwd& entry) {
  std::vector<gid_t> groups(1);
  int count = 1;
  while (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) groups.resize(count);
  groups.resize(count);
  return groups;
}

std::optional<User> LookUpUser(const std::string& name) {
  std::vector<char> buffer(64 * 1024);
  passwd entry{};
  passwd* found = nullptr;
  getpwnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (uid_t uid = 0; found == nullptr && absl::SimpleAtoi(name, &uid)) {
    getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  }
  if (found == nullptr) return std::nullopt;
  return User{entry.pw_name, entry.pw_dir, entry.pw_uid, entry.pw_gid, GroupsOf(entry)};
}

}  // namespace

absl::StatusOr<User> FindUserToRunAs(const std::string& name) {
  const auto because = [&](const char* reason) {
    return fmt::format("cannot run commands as '{}': {}", name, reason);
  };
  const std::optional<User> user = LookUpUser(name);
  if (!user) return absl::NotFoundError(because("there is no such user"));
  if (user->uid == 0) {
    return absl::InvalidArgumentError(because("that is root; name a user with fewer rights"));
  }
  if (geteuid() != 0) {
    return absl::PermissionDeniedError(because("only root may change user; start this as root"));
  }
  return *user;
}

}  // namespace taskloop
