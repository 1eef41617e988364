#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "server/store/batch.h"

namespace taskloop::server {

// The executions that retention must keep, because a stream or a dependant names them. Any thread
// may call it.
class Pins {
 public:
  bool Holds(ExecutionId id);

  // `callback` hears when an execution for which Holds was true is let go.
  void OnRelease(std::function<void()> callback);

 private:
  friend class Pin;

  struct Entry {
    int32_t count = 0;
    bool was_asked_for = false;
  };

  std::mutex mutex_;
  absl::flat_hash_map<ExecutionId, Entry> entries_;
  std::function<void()> on_release_;
};

// Take it before looking the execution up.
class Pin {
 public:
  Pin(std::shared_ptr<Pins> pins, ExecutionId id);
  Pin(Pin&&) = default;
  ~Pin();

 private:
  std::shared_ptr<Pins> pins_;
  ExecutionId id_;
};

}  // namespace taskloop::server
