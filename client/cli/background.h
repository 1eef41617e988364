// Work that goes on beside a call that blocks.
#pragma once

#include <functional>
#include <initializer_list>
#include <thread>
#include <vector>

#include <absl/time/time.h>

namespace taskloop::cli {

// Calls `tick` on a thread of its own after each `interval`, until it returns false or this is
// destroyed.
class Ticker {
 public:
  Ticker(absl::Duration interval, std::function<bool()> tick);

 private:
  std::jthread thread_;
};

// While it lives, these signals go to `on_signal`, on a thread of its own, with the number that
// have come so far. At most one may exist at a time.
class SignalWatcher {
 public:
  SignalWatcher(std::initializer_list<int> signals, std::function<void(int count)> on_signal);
  ~SignalWatcher();

 private:
  const std::vector<int> signals_;
  std::jthread thread_;
};

}  // namespace taskloop::cli
