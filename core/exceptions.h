#pragma once

#include <utility>

namespace taskloop::internal {

void LogCurrentException();

// Runs a user's callback, which must not take the loop down with it.
template <typename F, typename... Args>
void RunAndLogException(F& callback, Args&&... args) {
  try {
    callback(std::forward<Args>(args)...);
  } catch (...) {
    LogCurrentException();
  }
}

}  // namespace taskloop::internal
