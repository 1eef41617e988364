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
      Hold<Callable>(std::forward<F>(callable));
    } else {
      Hold<Boxed<Callable>>(Boxed<Callable>{std::make_unique<Callable>(std::forward<F>(callable))});
    }
  }

  LoopTask(LoopTask&& other) noexcept { TakeFrom(other); }
  LoopTask& operator=(LoopTask&& other) noexcept {
    if (this != &other) {
      Reset();
      TakeFrom(other);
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
  struct Operations {
    void (*invoke)(void* callable);
    void (*relocate)(void* from, void* to);
    void (*destroy)(void* callable);  // Null if it would do nothing.
  };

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

  template <typename F, typename From>
  void Hold(From&& callable) {
    new (storage_) F(std::forward<From>(callable));
    operations_ = &kOperationsOf<F>;
  }

  void TakeFrom(LoopTask& other) {
    operations_ = std::exchange(other.operations_, &kEmpty);
    operations_->relocate(other.storage_, storage_);
  }

  const Operations* operations_ = &kEmpty;
  alignas(void*) std::byte storage_[kInlineBytes];
};

// Nothing in this namespace is for users.
namespace internal {

// The place of one task in a loop's queue. It is one cache line.
struct alignas(64) TaskSlot {
  LoopTask* task() { return reinterpret_cast<LoopTask*>(storage); }

  alignas(LoopTask) std::byte storage[sizeof(LoopTask)];
  std::atomic<uint64_t> sequence = 0;
};

// The right, and the duty, to fill a slot. It is false if none was granted.
struct SlotClaim {
  explicit operator bool() const { return slot != nullptr; }

  template <typename F>
  void Fill(F&& task) const noexcept {
    new (slot->storage) LoopTask(std::forward<F>(task));
    slot->sequence.store(sequence, std::memory_order_release);
  }

  TaskSlot* slot = nullptr;
  uint64_t sequence = 0;
};

}  // namespace internal
}  // namespace taskloop
