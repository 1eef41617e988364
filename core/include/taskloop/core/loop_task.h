#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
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
  LoopTask(F&& callable) {  // NOLINT(google-explicit-constructor): a lambda is a task.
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
  ~LoopTask() { Reset(); }

  void operator()() { operations_->invoke(storage_); }

  // Destroys the callable, which leaves the task empty.
  void Reset() {
    const Operations* operations = std::exchange(operations_, &kEmpty);
    if (operations->destroy != nullptr) operations->destroy(storage_);
  }

 private:
  // `relocate` and `destroy` are null for a callable that is only bytes.
  struct Operations {
    void (*invoke)(void* callable);
    void (*relocate)(void* from, void* to);
    void (*destroy)(void* callable);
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
  static void DoNothing(void* /*callable*/) {}

  template <typename F>
  static constexpr bool kFitsInline = sizeof(F) <= kInlineBytes && alignof(F) <= alignof(void*) &&
                                      std::is_nothrow_move_constructible_v<F>;
  template <typename F>
  static constexpr Operations kOperationsOf =
      std::is_trivially_copyable_v<F> ? Operations{Invoke<F>, nullptr, nullptr}
                                      : Operations{Invoke<F>, Relocate<F>, Destroy<F>};
  static constexpr Operations kEmpty = {DoNothing, nullptr, nullptr};

  template <typename F, typename From>
  void Hold(From&& callable) {
    new (storage_) F(std::forward<From>(callable));
    operations_ = &kOperationsOf<F>;
  }

  void TakeFrom(LoopTask& other) {
    operations_ = std::exchange(other.operations_, &kEmpty);
    if (operations_->relocate != nullptr) {
      operations_->relocate(other.storage_, storage_);
    } else {
      std::memcpy(storage_, other.storage_, kInlineBytes);
    }
  }

  const Operations* operations_ = &kEmpty;
  alignas(void*) std::byte storage_[kInlineBytes] = {};
};

}  // namespace taskloop
