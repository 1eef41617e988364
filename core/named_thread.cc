#include "core/named_thread.h"

#include <pthread.h>

#include <system_error>
#include <utility>

namespace taskloop::internal {

absl::StatusOr<std::thread> StartNamedThread(const std::string& name, std::function<void()> body) {
  constexpr size_t kMaxNameBytes = 15;
  try {
    return std::thread([name = name.substr(0, kMaxNameBytes), body = std::move(body)] {
      pthread_setname_np(pthread_self(), name.c_str());
      body();
    });
  } catch (const std::system_error& error) {
    return absl::ErrnoToStatus(error.code().value(), "cannot start a thread for " + name);
  }
}

}  // namespace taskloop::internal
