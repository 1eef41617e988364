#include "core/process/supervisor/identity.h"

#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <tuple>

namespace taskloop::supervision {
namespace {

enum : size_t { kUid, kGid, kFirstGroup };

}  // namespace

Identity::Identity(std::span<char*> numbers) {
  for (const char* number : numbers) ids_.push_back(std::strtoul(number, nullptr, 10));
}

void Identity::Grant(int pipe) const {
  if (!ids_.empty()) std::ignore = fchown(pipe, ids_[kUid], ids_[kGid]);
}

bool Identity::Assume() const {
  if (ids_.empty()) return true;
  const std::span groups = std::span(ids_).subspan(kFirstGroup);
  return setgroups(groups.size(), groups.data()) == 0 && setgid(ids_[kGid]) == 0 &&
         setuid(ids_[kUid]) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

}  // namespace taskloop::supervision
