#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace taskloop {

// Nothing in this namespace is for users.
namespace internal {

// What can be done with a callable whose type has been forgotten.
struct TaskOperations {
  void (*invoke)(void* callable);
  void (*relocate)(void* from, void* to);
  void (*destroy)(void* callable);  // Null if it would do nothing.
};

struct SlotClaim;

}  // namespace internal

// What a loop runs: any callable that takes no arguments, including a move-only one. Its result is
// ignored. A callable of up to kInlineBytes that moves without throwing is held with no allocation.
// An empty task, which is also what a move leaves behind, does nothing.
class LoopTask {
 public:
  static constexpr size_t kInlineBytes = 48;

  LoopTask() = default;

  template <typename F>
    requires(!std::same_as<std::decay_t<F>, LoopTask> && std::invocable<std::decay_t<F>&>)
  // NOLINTNEXTLINE(google-explicit-constructor): a lambda is a task.
  LoopTask(F&& callable) noexcept(kFitsInline<std::decay_t<F>> &&
                                  std::is_nothrow_constructible_v<std::decay_t<F>, F>) {
    using Callable = std::decay_t<F>;
    if constexpr (kFitsInline<Callable>) {
      operations_ = Place(std::forward<F>(callable), storage_);
    } else {
      operations_ =
          Place(Boxed<Callable>{std::make_unique<Callable>(std::forward<F>(callable))}, storage_);
    }
  }

  LoopTask(LoopTask&& other) noexcept { operations_ = Place(std::move(other), storage_); }
  LoopTask& operator=(LoopTask&& other) noexcept {
    if (this != &other) {
      Reset();
      operations_ = Place(std::move(other), storage_);
    }
    return *this;
  }
  ~LoopTask() {
    if (operations_->destroy != nullptr) operations_->destroy(storage_);
  }

  void operator()() { operations_->invoke(storage_); }

  // Destroys the callable, which leaves the task empty. The callable may be the task's owner.
  void Reset() {
    if (operations_->destroy == nullptr) {
      operations_ = &kEmpty;
    } else {
      const LoopTask moved_out(std::move(*this));
    }
  }

 private:
  friend struct internal::SlotClaim;
  using Operations = internal::TaskOperations;

  template <typename F>
  struct Boxed {
    void operator()() { static_cast<void>((*callable)()); }
    std::unique_ptr<F> callable;
  };

  template <typename F>
  static void Invoke(void* callable) {
    static_cast<void>((*static_cast<F*>(callable))());
  }
  template <typename F>
  static void Relocate(void* from, void* to) {
    new (to) F(std::move(*static_cast<F*>(from)));
    Destroy<F>(from);
  }
  template <typename F>
  static void Destroy(void* callable) {
    std::destroy_at(static_cast<F*>(callable));
  }

  template <typename F>
  static constexpr bool kFitsInline = sizeof(F) <= kInlineBytes && alignof(F) <= alignof(void*) &&
                                      std::is_nothrow_move_constructible_v<F>;
  template <typename F>
  static constexpr Operations kOperationsOf = {
      Invoke<F>, Relocate<F>, std::is_trivially_destructible_v<F> ? nullptr : Destroy<F>};
  static constexpr Operations kEmpty = {[](void*) {}, [](void*, void*) {}, nullptr};

  // Each puts a callable at `place`, and returns its operations.
  template <typename F>
  static const Operations* Place(F&& callable, void* place) {
    new (place) std::decay_t<F>(std::forward<F>(callable));
    return &kOperationsOf<std::decay_t<F>>;
  }
  static const Operations* Place(LoopTask&& task, void* place) {
    const Operations* operations = std::exchange(task.operations_, &kEmpty);
    operations->relocate(task.storage_, place);
    return operations;
  }

  const Operations* operations_ = &kEmpty;
  alignas(void*) std::byte storage_[kInlineBytes];
};

namespace internal {

// The place of one task in a loop's queue. The callable lies right behind it.
struct TaskSlot {
  void* callable() { return this + 1; }

  uint64_t mark;  // Written last, and atomically. Its meaning is up to the queue.
  const TaskOperations* operations;
};

// The right, and the duty, to fill a slot. It is false if none was granted.
struct SlotClaim {
  explicit operator bool() const { return slot != nullptr; }

  template <typename F>
  void Fill(F&& task) const noexcept {
    slot->operations = LoopTask::Place(std::forward<F>(task), slot->callable());
    std::atomic_ref(slot->mark).store(mark, std::memory_order_release);
  }

  TaskSlot* slot = nullptr;
  uint64_t mark = 0;
};

}  // namespace internal
}  // namespace taskloop
