#include "server/runners/system_wall_clock.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "core/process/fd_watch.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop::server {
namespace {

constexpr absl::Duration kAlarmRetryDelay = absl::Milliseconds(100);

// The kernel keeps an absolute CLOCK_REALTIME timer right through steps and sleep.
class SystemAlarm final : public Alarm {
 public:
  SystemAlarm(EventLoop& loop, std::function<void()> ring)
      : loop_(loop), ring_(std::move(ring)), watch_(loop, [this](uint32_t) { OnReadable(); }) {}
  ~SystemAlarm() override { retry_.Cancel(); }

  void Set(absl::Time time) override {
    retry_.Cancel();
    if (!timer_ && time == absl::InfiniteFuture()) return;
    if (!timer_ && !Open()) {
      // Descriptors have run out for now. Ringing late is better than never.
      retry_ = loop_.Schedule(kAlarmRetryDelay, [this, time] { Set(time); });
      return;
    }
    itimerspec setting{};  // Zero turns it off, so the earliest time is just after the epoch.
    if (time != absl::InfiniteFuture()) {
      setting.it_value = absl::ToTimespec(std::max(time, absl::FromUnixNanos(1)));
    }
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

 private:
  bool Open() {
    timer_.Reset(timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC));
    if (timer_ && watch_.Set(timer_.get(), EPOLLIN).ok()) return true;
    watch_.Clear();
    timer_.Reset();
    return false;
  }

  void OnReadable() {
    // There is nothing to read if it was set again earlier in this round.
    uint64_t expirations = 0;
    if (read(timer_.get(), &expirations, sizeof(expirations)) <= 0) return;
    const std::function<void()> ring = ring_;  // It may destroy this alarm.
    ring();
  }

  EventLoop& loop_;
  const std::function<void()> ring_;
  UniqueFd timer_;
  FdWatch watch_;
  Timer retry_;
};

}  // namespace

// Not absl::Now(), which extrapolates from the cycle counter: it can read earlier than an alarm
// that has just rung, and is slow to see a step.
absl::Time SystemWallClock::Now() const {
  return absl::FromChrono(std::chrono::system_clock::now());
}

std::unique_ptr<Alarm> SystemWallClock::NewAlarm(EventLoop& loop, std::function<void()> ring) {
  return std::make_unique<SystemAlarm>(loop, std::move(ring));
}

}  // namespace taskloop::server
