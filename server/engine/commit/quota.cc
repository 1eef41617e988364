#include "server/engine/commit/quota.h"

#include <fmt/format.h>

#include "server/engine/base/invariant.h"

namespace taskloop::server {

absl::Status Quota::Take(int64_t executions, int64_t queues) {
  std::unique_lock lock(mutex_);
  if (executions > 0 && executions_ + executions > max_queued_) {
    return absl::ResourceExhaustedError(
        fmt::format("{} executions are unfinished, so {} more would pass the limit of {} "
                    "(--max-queued)",
                    executions_, executions, max_queued_));
  }
  if (executions > 0 && bytes_ >= max_bytes_) {
    return absl::ResourceExhaustedError(fmt::format(
        "the tasks of {} unfinished executions and {} idempotency keys from the last day fill the "
        "store's {} bytes (--max-store-size)",
        executions_, leftover_keys_.load(), max_bytes_));
  }
  if (queues > 0 && queues_ + queues > kMaxQueues) {
    return absl::ResourceExhaustedError(
        fmt::format("queue: a new one would pass the limit of {} queues", kMaxQueues));
  }
  AddAndUnlock(executions, queues, lock);
  return absl::OkStatus();
}

absl::Status Quota::CheckRoomForChild(bool may_add_queue) const {
  const std::lock_guard lock(mutex_);
  if (executions_ - max_queued_ >= room_for_children_) {
    return absl::ResourceExhaustedError(
        fmt::format("{} executions are unfinished, which is {} past the limit (--max-queued)",
                    executions_, executions_ - max_queued_));
  }
  if (bytes_ / 2 >= max_bytes_) {
    return absl::ResourceExhaustedError(fmt::format(
        "unfinished tasks take twice the store's {} bytes (--max-store-size)", max_bytes_));
  }
  if (may_add_queue && queues_ >= 2 * kMaxQueues) {
    return absl::ResourceExhaustedError(fmt::format(
        "there are {} queues, twice the limit, so it must use its parent's queue", queues_));
  }
  return absl::OkStatus();
}

void Quota::Adjust(int64_t executions, int64_t queues) {
  std::unique_lock lock(mutex_);
  AddAndUnlock(executions, queues, lock);
}

void Quota::AdjustTaskBytes(int64_t bytes) {
  const int64_t before = bytes_.fetch_add(bytes);
  if ((before >= max_bytes_) != (before + bytes >= max_bytes_)) on_change_();
}

void Quota::SetLeftoverKeys(int64_t keys) {
  constexpr int64_t kBytesOfKey = 256;
  AdjustTaskBytes((keys - leftover_keys_.exchange(keys)) * kBytesOfKey);
}

void Quota::SetRefusal(const std::string& queue, const std::string& group, absl::Status refusal) {
  const std::lock_guard lock(mutex_);
  if (refusal.ok()) {
    refusals_.erase({queue, group});
  } else {
    refusals_[{queue, group}] = std::move(refusal);
  }
}

absl::Status Quota::Refusal(const std::string& queue, const std::string& group) const {
  const std::lock_guard lock(mutex_);
  auto found = refusals_.find({queue, ""});
  if (found == refusals_.end()) found = refusals_.find({queue, group});
  return found == refusals_.end() ? absl::OkStatus() : found->second;
}

bool Quota::is_full() const {
  const std::lock_guard lock(mutex_);
  return executions_ >= max_queued_ || bytes_ >= max_bytes_;
}

void Quota::AddAndUnlock(int64_t executions, int64_t queues, std::unique_lock<std::mutex>& lock) {
  const bool was_full = executions_ >= max_queued_;
  executions_ += executions;
  queues_ += queues;
  INVARIANT(executions_ >= 0 && queues_ >= 0);
  const bool has_changed = was_full != (executions_ >= max_queued_);
  lock.unlock();
  if (has_changed) on_change_();
}

}  // namespace taskloop::server
