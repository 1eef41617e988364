#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "core/clock.h"
#include "core/exceptions.h"
#include "core/poller.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop::internal {
namespace {

// An event carries the descriptor and the generation of its registration. That is how one collected
// for an earlier owner of the same number is recognised.
//
// The wake-up and alarm descriptors are edge-triggered, so they never have to be read. They have no
// registration, so Dispatch passes over them.
class EpollPoller final : public Poller {
 public:
  absl::Status Open() {
    epoll_.Reset(epoll_create1(EPOLL_CLOEXEC));
    if (!epoll_) return absl::ErrnoToStatus(errno, "epoll_create1");
    wake_.Reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!wake_) return absl::ErrnoToStatus(errno, "eventfd");
    alarm_.Reset(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    if (!alarm_) return absl::ErrnoToStatus(errno, "timerfd_create");
    absl::Status status = Control(EPOLL_CTL_ADD, wake_.get(), EPOLLIN | EPOLLET, 0);
    status.Update(Control(EPOLL_CTL_ADD, alarm_.get(), EPOLLIN | EPOLLET, 0));
    return status;
  }

  void Wait(TimePoint deadline) override {
    collected_ = {};
    const bool sleep = deadline != kAtOnce;
    if (!sleep && registrations_.empty()) return;
    if (sleep) SetAlarm(deadline);
    const int count = epoll_wait(epoll_.get(), events_.data(), kMaxEvents, sleep ? -1 : 0);
    collected_ = std::span(events_).first(std::max(count, 0));  // A signal gives -1.
  }

  void Wake() override { eventfd_write(wake_.get(), 1); }

  void Dispatch() override {
    for (const epoll_event& event : collected_) {
      // The copy keeps a callback alive while it unregisters itself.
      const std::shared_ptr<Registration> registration = Find(static_cast<int>(event.data.u64));
      if (registration == nullptr || registration->generation != event.data.u64 >> 32) continue;
      const uint32_t ready = event.events & (registration->events | EPOLLERR | EPOLLHUP);
      if (ready != 0) RunAndLogException(registration->callback, ready);
    }
  }

  absl::Status Register(int fd, uint32_t events, EventLoop::IoCallback callback) override {
    if (!epoll_) return absl::UnavailableError("the loop has shut down");
    if (callback == nullptr) return absl::InvalidArgumentError("the callback is empty");
    absl::Status added = Control(EPOLL_CTL_ADD, fd, events, ++last_generation_);
    if (!added.ok()) return added;
    auto registration =
        std::make_shared<Registration>(Registration{last_generation_, events, std::move(callback)});
    registrations_[fd].swap(registration);
    return absl::OkStatus();
  }

  absl::Status Modify(int fd, uint32_t events) override {
    const std::shared_ptr<Registration> registration = Find(fd);
    if (registration == nullptr) {
      return absl::NotFoundError("descriptor " + std::to_string(fd) + " is not registered");
    }
    absl::Status modified = Control(EPOLL_CTL_MOD, fd, events, registration->generation);
    if (modified.ok()) registration->events = events;
    return modified;
  }

  // Callbacks leave the map before they are destroyed, since their destructors may unregister too.
  void Unregister(int fd) override {
    const auto removed = registrations_.extract(fd);
    if (!removed.empty()) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  }

  // `wake_` stays open: a producer may still be about to write to it.
  void Close() override {
    epoll_.Reset();
    alarm_.Reset();
    const auto removed = std::exchange(registrations_, {});
  }

 private:
  static constexpr int kMaxEvents = 256;

  struct Registration {
    uint32_t generation;
    uint32_t events;
    EventLoop::IoCallback callback;
  };

  std::shared_ptr<Registration> Find(int fd) const {
    const auto found = registrations_.find(fd);
    return found == registrations_.end() ? nullptr : found->second;
  }

  absl::Status Control(int operation, int fd, uint32_t events, uint64_t generation) {
    epoll_event event = {events, {.u64 = generation << 32 | static_cast<uint32_t>(fd)}};
    if (epoll_ctl(epoll_.get(), operation, fd, &event) == 0) return absl::OkStatus();
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot watch descriptor " + std::to_string(fd));
  }

  // The timeout of epoll_wait counts whole milliseconds, and this counts nanoseconds.
  void SetAlarm(TimePoint deadline) {
    if (std::exchange(alarm_deadline_, deadline) == deadline) return;
    const itimerspec alarm = {.it_value =
                                  absl::ToTimespec(absl::FromChrono(deadline.time_since_epoch()))};
    timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &alarm, nullptr);
  }

  UniqueFd epoll_;
  UniqueFd wake_;
  UniqueFd alarm_;
  TimePoint alarm_deadline_ = kNever;
  std::unordered_map<int, std::shared_ptr<Registration>> registrations_;
  uint32_t last_generation_ = 0;
  std::array<epoll_event, kMaxEvents> events_;
  std::span<const epoll_event> collected_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Poller>> MakeEpollPoller() {
  auto poller = std::make_unique<EpollPoller>();
  if (absl::Status opened = poller->Open(); !opened.ok()) return opened;
  return std::unique_ptr<Poller>(std::move(poller));
}

}  // namespace taskloop::internal
