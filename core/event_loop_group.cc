#include "taskloop/core/event_loop_group.h"

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include <fmt/format.h>

namespace taskloop {
namespace {

// Completes its promise with the first error, or OK, once every loop has reported.
class TerminationCount {
 public:
  TerminationCount(size_t loops, Promise<void> promise)
      : left_(loops), promise_(std::move(promise)) {}

  Future<void> future() const { return promise_.future(); }

  void Report(const absl::Status& termination) {
    std::unique_lock lock(mutex_);
    outcome_.Update(termination);
    if (--left_ > 0) return;
    lock.unlock();
    promise_.Complete(outcome_);
  }

 private:
  std::mutex mutex_;
  size_t left_;
  absl::Status outcome_;
  Promise<void> promise_;
};

}  // namespace

EventLoopGroup::EventLoopGroup(size_t size, const EventLoop::Options& options) {
  if (size == 0) size = std::max(std::thread::hardware_concurrency(), 1U);
  for (size_t i = 0; i < size; ++i) {
    EventLoop::Options numbered = options;
    numbered.name = fmt::format("{}-{}", options.name, i);
    loops_.push_back(std::make_unique<EventLoop>(std::move(numbered)));
  }
}

EventLoopGroup::~EventLoopGroup() {
  ShutdownGracefully(absl::ZeroDuration(), absl::ZeroDuration()).Wait().IgnoreError();
}

EventLoop& EventLoopGroup::Next() {
  return *loops_[next_.fetch_add(1, std::memory_order_relaxed) % loops_.size()];
}

Future<void> EventLoopGroup::ShutdownGracefully(absl::Duration quiet_period,
                                                absl::Duration timeout) {
  // A member that asks gets a future of its own, so that waiting for it is an error and not a hang.
  const auto caller = std::ranges::find_if(loops_, &EventLoop::InEventLoop);
  const auto count = std::make_shared<TerminationCount>(
      size(), caller == loops_.end() ? Promise<void>() : Promise<void>(**caller));
  for (const auto& loop : loops_) {
    loop->ShutdownGracefully(quiet_period, timeout)
        .AddListener([count](const absl::Status& termination) { count->Report(termination); });
  }
  return count->future();
}

}  // namespace taskloop
