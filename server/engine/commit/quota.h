#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include <absl/status/status.h>

#include "server/engine/base/limits.h"

namespace taskloop::server {

// Counts what retention cannot delete against its limits: the unfinished executions, their tasks,
// the queues, and the idempotency keys that are left over. Any thread may call it.
class Quota {
 public:
  static constexpr int64_t kMaxQueues = 10'000;

  // `on_change` hears when is_full may have changed.
  Quota(const Limits& limits, std::function<void()> on_change)
      : max_queued_(limits.max_queued),
        room_for_children_(limits.room_for_children),
        max_bytes_(limits.max_store_size),
        on_change_(std::move(on_change)) {}

  // Takes room for all of them, or for none.
  absl::Status Take(int64_t executions, int64_t queues);
  // Steps and children may pass the limits, so that what was accepted can end. They have wider
  // ones, for a handler that multiplies without end.
  absl::Status CheckRoomForChild(bool may_add_queue) const;
  // Counts what ended (a negative number) or cannot be refused.
  void Adjust(int64_t executions, int64_t queues);
  void AdjustTaskBytes(int64_t bytes);
  void SetLeftoverKeys(int64_t keys);

  // Why a queue's own caps refuse one more, in a group or, with the empty name, at all. It is as
  // that queue's loop last said.
  void SetRefusal(const std::string& queue, const std::string& group, absl::Status refusal);
  absl::Status Refusal(const std::string& queue, const std::string& group) const;

  bool is_full() const;  // Whether one more execution would be refused.

 private:
  void AddAndUnlock(int64_t executions, int64_t queues, std::unique_lock<std::mutex>& lock);

  const int64_t max_queued_;
  const int64_t room_for_children_;
  const int64_t max_bytes_;
  const std::function<void()> on_change_;
  std::atomic<int64_t> bytes_ = 0;  // Of the tasks and the keys.
  std::atomic<int64_t> leftover_keys_ = 0;
  mutable std::mutex mutex_;
  int64_t executions_ = 0;
  int64_t queues_ = 0;
  std::map<std::pair<std::string, std::string>, absl::Status> refusals_;
};

}  // namespace taskloop::server
