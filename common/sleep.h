#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include <absl/time/time.h>

namespace taskloop {

// Returns false as soon as a stop is requested, and otherwise true once `time` has passed.
inline bool SleepUnlessStopped(absl::Duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(time),
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace taskloop
