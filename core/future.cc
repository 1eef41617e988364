#include "taskloop/core/future.h"

#include <vector>

#include "core/exceptions.h"
#include "core/loop_body.h"

namespace taskloop::internal {
namespace {

// A listener may complete a promise whose listener completes another, without end. Past this depth
// they are put off until the stack has unwound.
constexpr int kMaxListenerDepth = 8;
thread_local int listener_depth = 0;

// What was put off and has no loop to go to. It lives in the outermost NotifyHere.
thread_local std::vector<LoopTask>* put_off = nullptr;

void NotifyHere(LoopTask notification) {
  if (listener_depth >= kMaxListenerDepth) {
    put_off->push_back(std::move(notification));
    return;
  }
  std::vector<LoopTask> later;
  if (listener_depth++ == 0) put_off = &later;
  notification();
  while (!later.empty()) {
    for (LoopTask& next : std::exchange(later, {})) next();
  }
  if (--listener_depth == 0) put_off = nullptr;
}

}  // namespace

// Runs listeners until none is left. If a crashing ManualLoop drops it, it drops them too, since
// one that holds its own future would otherwise never be freed.
class Completion::Notification {
 public:
  explicit Notification(std::shared_ptr<Completion> completion)
      : completion_(std::move(completion)) {}
  Notification(Notification&&) = default;
  ~Notification() {
    while (completion_ != nullptr && !completion_->TakeListeners().empty()) {
    }
  }

  void operator()() {
    const std::shared_ptr<Completion> completion = std::move(completion_);
    for (auto listeners = completion->TakeListeners(); !listeners.empty();
         listeners = completion->TakeListeners()) {
      for (LoopTask& listener : listeners) RunAndLogException(listener);
    }
  }

 private:
  std::shared_ptr<Completion> completion_;
};

bool Completion::Complete(absl::FunctionRef<void()> store_outcome) {
  std::unique_lock lock(mutex_);
  if (done_) return false;
  store_outcome();
  done_ = true;
  became_done_.notify_all();
  NotifyIfDue(std::move(lock));
  return true;
}

bool Completion::IsDone() const {
  const std::lock_guard lock(mutex_);
  return done_;
}

absl::Status Completion::Wait() const {
  if (const auto loop = loop_.lock(); loop != nullptr && loop->InLoop() && !IsDone()) {
    return absl::FailedPreconditionError(
        "waiting for a future on its own loop would block for ever; use AddListener");
  }
  std::unique_lock lock(mutex_);
  became_done_.wait(lock, [this] { return done_; });
  return absl::OkStatus();
}

void Completion::AddListener(LoopTask listener) {
  std::unique_lock lock(mutex_);
  listeners_.push_back(std::move(listener));
  NotifyIfDue(std::move(lock));
}

void Completion::NotifyIfDue(std::unique_lock<std::mutex> lock) {
  if (!done_ || notifying_ || listeners_.empty()) return;
  notifying_ = true;
  lock.unlock();

  LoopTask notification = Notification(shared_from_this());
  const std::shared_ptr<LoopBody> loop = loop_.lock();
  const bool here = loop == nullptr || (loop->InLoop() && listener_depth < kMaxListenerDepth);
  if (here || !loop->PostListeners(notification)) NotifyHere(std::move(notification));
}

// Finding none ends the notification.
std::vector<LoopTask> Completion::TakeListeners() {
  const std::lock_guard lock(mutex_);
  notifying_ = !listeners_.empty();
  return std::exchange(listeners_, {});
}

}  // namespace taskloop::internal
