#include <condition_variable>
#include <mutex>

#include "core/clock.h"
#include "core/poller.h"

namespace taskloop::internal {
namespace {

// For a loop without I/O.
class BlockingPoller final : public Poller {
 public:
  void Wait(TimePoint deadline) override {
    if (deadline == kAtOnce) return;
    std::unique_lock lock(mutex_);
    became_woken_.wait_until(lock, deadline, [this] { return woken_; });
    woken_ = false;
  }

  void Wake() override {
    std::unique_lock lock(mutex_);
    woken_ = true;
    lock.unlock();
    became_woken_.notify_one();
  }

  void Dispatch() override {}
  absl::Status Register(int /*fd*/, uint32_t /*events*/,
                        EventLoop::IoCallback /*callback*/) override {
    return NoIo();
  }
  absl::Status Modify(int /*fd*/, uint32_t /*events*/) override { return NoIo(); }
  void Unregister(int /*fd*/) override {}
  void Close() override {}

 private:
  static absl::Status NoIo() {
    return absl::FailedPreconditionError("this loop has no I/O; make it with Io::kEpoll");
  }

  std::mutex mutex_;
  std::condition_variable became_woken_;
  bool woken_ = false;
};

}  // namespace

std::unique_ptr<Poller> MakeBlockingPoller() { return std::make_unique<BlockingPoller>(); }

}  // namespace taskloop::internal
