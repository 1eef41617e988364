#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace taskloop::internal {

// Objects kept for reuse, as they were left. Fresh memory costs more than a task or a timer does,
// so a burst keeps all that it used, and the loop lets a little go each time that it sleeps.
// Not thread-safe.
template <typename T>
class Spares {
 public:
  std::unique_ptr<T> Take() {
    if (spares_.empty()) return std::make_unique<T>();
    std::unique_ptr<T> spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

  void Give(std::unique_ptr<T> spare) { spares_.push_back(std::move(spare)); }

  void Shed() {
    if (spares_.size() >= kAlwaysKept + kShedAtOnce) spares_.resize(spares_.size() - kShedAtOnce);
  }

 private:
  static constexpr size_t kAlwaysKept = 2 * 1024 * 1024 / sizeof(T);
  static constexpr size_t kShedAtOnce = std::max<size_t>(1, 64 * 1024 / sizeof(T));

  std::vector<std::unique_ptr<T>> spares_;
};

}  // namespace taskloop::internal
