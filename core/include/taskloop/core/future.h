#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include "taskloop/core/loop_task.h"

namespace taskloop {

class EventLoop;

// Nothing in this namespace is for users.
namespace internal {

class LoopBody;

template <typename T>
using Outcome = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

std::weak_ptr<LoopBody> BodyOf(EventLoop& loop);

// The part of a future that does not depend on its type: whether it is done, and who listens.
class Completion : public std::enable_shared_from_this<Completion> {
 public:
  explicit Completion(std::weak_ptr<LoopBody> loop) : loop_(std::move(loop)) {}

  // Only the first call runs `store_outcome` and returns true.
  bool Complete(absl::FunctionRef<void()> store_outcome);
  bool IsDone() const;
  absl::Status Wait() const;
  void AddListener(LoopTask listener);

 private:
  class Notification;

  void NotifyIfDue(std::unique_lock<std::mutex> lock);
  std::vector<LoopTask> TakeListeners();

  const std::weak_ptr<LoopBody> loop_;
  mutable std::mutex mutex_;
  mutable std::condition_variable became_done_;
  bool done_ = false;
  bool notifying_ = false;  // At most one Notification exists, which keeps listeners in order.
  std::vector<LoopTask> listeners_;
};

template <typename T>
struct FutureState : Completion {
  using Completion::Completion;
  std::optional<Outcome<T>> outcome;  // Set once, before IsDone().
};

}  // namespace internal

template <typename T>
class Promise;

// The outcome of work that may not have ended yet. Copies share it, any thread may use them, and
// they may outlive the loop.
template <typename T>
class Future {
 public:
  // absl::StatusOr<T>, or absl::Status for void.
  using Outcome = internal::Outcome<T>;

  bool IsDone() const { return state_->IsDone(); }

  // Blocks until it is done. On the future's own loop that would never happen, so there an
  // unfinished future gives FAILED_PRECONDITION. A value that cannot be copied is moved out, and so
  // must have only one reader.
  Outcome Wait() const {
    if (absl::Status waited = state_->Wait(); !waited.ok()) return waited;
    if constexpr (std::is_void_v<T> || std::is_copy_constructible_v<T>) {
      return *state_->outcome;
    } else {
      return std::move(*state_->outcome);
    }
  }

  // Calls `listener(const Outcome&)` once it is done. Listeners run once each, in order, on the
  // future's loop. If it has none, or that has terminated, they run on the thread that completes
  // the promise or adds the listener.
  template <typename F>
  void AddListener(F listener) const {
    state_->AddListener([state = state_.get(), listener = std::move(listener)]() mutable {
      listener(std::as_const(*state->outcome));
    });
  }

 private:
  friend class Promise<T>;
  explicit Future(std::shared_ptr<internal::FutureState<T>> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::FutureState<T>> state_;
};

// The writing end of a future. Any thread may complete it. One that is destroyed unfinished
// completes with ABORTED, so nobody waits for ever.
template <typename T>
class Promise {
 public:
  using Outcome = internal::Outcome<T>;

  // A promise that belongs to no loop.
  Promise() : Promise(std::weak_ptr<internal::LoopBody>()) {}
  explicit Promise(EventLoop& loop) : Promise(internal::BodyOf(loop)) {}
  explicit Promise(std::weak_ptr<internal::LoopBody> loop)
      : state_(std::make_shared<internal::FutureState<T>>(std::move(loop))) {}

  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&& other) noexcept {
    Promise replaced(std::move(other));
    state_.swap(replaced.state_);
    return *this;
  }
  ~Promise() {
    if (state_ != nullptr && !state_->IsDone()) {
      Complete(absl::AbortedError("the promise was destroyed before it was completed"));
    }
  }

  Future<T> future() const { return Future<T>(state_); }

  // Takes a value or a status. Returns false, and changes nothing, if it was already complete.
  bool Complete(Outcome outcome) {
    const auto state = state_;  // A waiter or a listener may destroy this promise.
    return state->Complete([&] { state->outcome.emplace(std::move(outcome)); });
  }

 private:
  std::shared_ptr<internal::FutureState<T>> state_;
};

}  // namespace taskloop
