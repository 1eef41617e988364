#pragma once

#include <sys/types.h>

#include <span>
#include <vector>

namespace taskloop::supervision {

// The user that commands run as. The supervisor itself stays root, out of their reach.
class Identity {
 public:
  // The uid, the gid and the groups, in decimal. With none, commands keep this process's identity.
  explicit Identity(std::span<char*> numbers);

  // Gives the user a pipe, or a command could not open it again as /dev/stdout.
  void Grant(int pipe) const;
  // Becomes the user for good, and allocates nothing. Sets errno if it fails.
  bool Assume() const;

 private:
  std::vector<id_t> ids_;
};

}  // namespace taskloop::supervision
