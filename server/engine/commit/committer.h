#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "server/engine/base/store_thread.h"
#include "server/engine/commit/head_start.h"
#include "server/engine/commit/store_health.h"

namespace taskloop::server {

// Group commit: batches that are waiting at the end of a round of the store's loop share a
// transaction, and nothing waits for company. Everyone waits for the commit under way, so each has
// a limit, which is low while more than one queue is active. Any thread may call it.
class Committer {
 public:
  using Done = absl::AnyInvocable<void(absl::Status)>;

  // A batch up to this size goes ahead of larger ones, and without them.
  static constexpr size_t kSmallBatch = 16 * 1024;

  Committer(StoreThread writer, StoreHealth& health, std::function<void(absl::Duration)> meter)
      : writer_(writer), health_(health), meter_(std::move(meter)) {}

  // `batch` is lent until `done`, which runs on the store's loop.
  void Commit(Batch& batch, size_t bytes, Done done);

  // `queue` only tells one from another.
  void NoteActive(const void* queue);
  // About how many bytes a commit should take just now.
  size_t limit() const { return limit_; }
  HeadStart& head_start() { return head_start_; }

 private:
  static constexpr size_t kLimitAlone = 4 * 1024 * 1024;

  struct Request {
    Batch* batch = nullptr;
    size_t bytes = 0;
    Done done;

    bool is_small() const { return bytes <= kSmallBatch && batch->expiry.empty(); }
  };

  void CommitAfterRoundInLoop();
  void CommitNextInLoop();
  bool WriteAheadInLoop();
  std::vector<Request> TakeInLoop(bool small_only);
  void CommitInLoop(std::vector<Request> requests);
  void AdjustLimitInLoop();

  const StoreThread writer_;
  StoreHealth& health_;
  const std::function<void(absl::Duration)> meter_;
  HeadStart head_start_{writer_.loop()};
  std::atomic<const void*> last_active_ = nullptr;
  std::atomic<bool> has_company_ = false;  // Since the last commit.
  std::atomic<size_t> limit_ = kLimitAlone;

  std::deque<Request> waiting_;
  bool were_large_passed_ = false;
  TimePoint alone_from_;
  absl::Duration quickest_ = absl::Seconds(1);  // Of the recent commits.
};

}  // namespace taskloop::server
