// Write first, then act or tell.
//
// A loop changes its memory at once and notes the change here. What must wait for the disk (a
// start, a reply, an event) waits in the journal too. One batch is with the store at a time, and
// the next stays open until that one is back, or else until the round ends. Batches are committed
// in order, and one that fails is tried again until it succeeds.
//
// Whoever could add to the open batch without end waits for room in it, in turn. That bounds both
// the time of a commit and what piles up while the store fails.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "server/engine/base/runner.h"
#include "server/engine/commit/committer.h"

namespace taskloop::server {

// Loop only.
class Journal {
 public:
  struct Hooks {
    std::function<void()> before_flush;  // The last chance to add to the open batch.
    std::function<void(Batch&)> committed;
  };

  Journal(EventLoop& loop, Committer& committer, Hooks hooks)
      : loop_(loop), committer_(committer), hooks_(std::move(hooks)) {}

  // References last until the next call.
  Batch& open_batch();
  // With `may_merge`, the execution's next changes go into the same write while that is open.
  Change& Create(ExecutionId id, std::unique_ptr<NewExecution> row, bool may_merge);
  Change& Edit(ExecutionId id);
  void AddOutput(AttemptId id, v1::Output::Stream stream, int64_t offset, std::string_view data);

  // Counts what a change holds beyond the usual, or what its commit will have to read.
  void AddBytes(size_t bytes) { open_.bytes += bytes; }

  bool has_room() const;
  // At once if there is room. `action` may then fill the batch, and overfill it by one item.
  void WhenRoom(Action action);
  // The same for a call that will add `bytes`, which is refused with the error when a commit fails.
  // A small one goes ahead of those that wait.
  void WhenRoomForCall(size_t bytes, Committer::Done done);

  Committer& committer() const { return committer_; }

  // Each runs, in the order of these calls, once all that was noted before it is on disk.
  void AfterCommit(Action action);
  // As AfterCommit, but it runs at once with the error when a commit fails.
  void Acknowledge(Committer::Done done);

  // Takes back every change to an execution. Only for an Acknowledge callback that got an error.
  void Withdraw(Withdrawal withdrawal);

  // Sees to it that `before_flush` runs again, also when it is called from inside that hook.
  void RequestFlush();

  bool idle() const { return !is_sending_ && !has_unsaved_; }
  const absl::Status& status() const { return status_; }  // Of the last commit.

 private:
  struct Waiter {
    Action action;
    Committer::Done done;
  };

  struct Page {
    Batch batch;
    std::vector<Waiter> waiters;
    size_t bytes = 0;
    size_t output_bytes = 0;
    size_t bytes_let_ahead = 0;
  };

  void MarkUnsaved();
  void Flush();
  void ResumeProducers();
  void Send();
  void OnSuccess();
  void OnFailure(absl::Status error);

  EventLoop& loop_;
  Committer& committer_;
  const Hooks hooks_;

  Page open_;
  absl::btree_map<ExecutionId, size_t> open_creations_;    // Indexes of changes.
  absl::flat_hash_map<ExecutionId, size_t> open_outputs_;  // Each execution's latest chunk.
  std::deque<Waiter> producers_;                           // Waiting for room.
  bool has_unsaved_ = false;
  bool is_hook_due_ = false;

  Page sent_;
  bool is_sending_ = false;
  absl::Status status_;
  absl::flat_hash_set<ExecutionId> withdrawn_;
  OwnedTimer retry_;

  Page saved_;  // Empty, except while a commit's success is acted on.
};

}  // namespace taskloop::server
