// What the engine writes to the store.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <absl/time/time.h>

#include "taskloop/v1/admin_service.pb.h"
#include "taskloop/v1/alert_service.pb.h"
#include "taskloop/v1/schedule.pb.h"
#include "taskloop/v1/task.pb.h"

namespace taskloop::server {

using ExecutionId = int64_t;
using State = v1::Execution::State;

inline bool IsFinal(State state) { return state >= v1::Execution::STATE_SUCCEEDED; }

inline int32_t AttemptsStarted(const v1::Execution& status) {
  return status.attempts().empty() ? 0 : status.attempts().rbegin()->number();
}

// A lane holds a queue's tasks that need the same kind of slot. A handler's lane has its name,
// which cannot be any of these.
inline constexpr std::string_view kCommandLane = "/command";
inline constexpr std::string_view kHttpLane = "/http";
inline constexpr std::string_view kWorkflowLane = "/workflow";

// The part of an execution that never changes. All but `task` repeats a field of the task or
// follows from it, so that a restart or a listing need not read the task itself.
struct NewExecution {
  std::string queue;
  std::string name;
  std::string key;
  std::string group;
  std::string lane;
  int32_t priority = 0;
  std::vector<ExecutionId> after;
  v1::When when = v1::WHEN_UNSPECIFIED;
  std::vector<std::pair<std::string, std::string>> labels;  // By name.
  std::string task;                                         // A serialized v1::Task.
  std::string sharing;  // What else its queue needs of the task after a restart. Most have none.

  std::string idempotency_key;
  std::string task_hash;  // Only with an idempotency key.

  absl::Time create_time;
  std::string schedule;
  std::optional<absl::Time> fire_time;
  std::string submitter;
  std::string traceparent;
  ExecutionId retry_of = 0;  // The store makes this one that one's `retried_as`.
  ExecutionId parent_id = 0;
  std::string step;

  // Roughly what it takes to store.
  size_t bytes() const {
    return task.size() + name.size() + key.size() + 32 * labels.size() + 8 * after.size();
  }
};

// Something that an execution gathers as it goes. It has one at most of each kind and name.
struct Note {
  // Stored, so the numbers may never change.
  enum Kind : int8_t {
    // Of these the first is kept.
    kCheckpoint = 1,
    kSignal = 2,
    kChild = 3,  // That child is kept for as long as this is.
    kStep = 4,   // What a workflow has found out about a step, apart from its children.
    // Of these the last is.
    kSuspension = 5,
    kEnding = 6,  // How it is to end, once its children have.
    kNewTask = 7,
  };

  Kind kind = kCheckpoint;
  std::string name;
  std::string value;
  ExecutionId child = 0;
  int64_t order = 0;

  bool replaces() const { return kind >= kSuspension; }
  size_t bytes() const { return 64 + name.size() + value.size(); }
};

// Lets a worker keep an attempt while it is disconnected, or the server is down.
struct Lease {
  std::string instance_id;  // Empty if there is no lease.
  absl::Duration grace;
  std::string gpus;  // The devices that the attempt holds.

  bool operator==(const Lease&) const = default;
};

// What the store reads for a change that it has saved. That is how the backlog stays out of memory:
// a task is read when it starts, and a status when someone is waiting for it. What is damaged is
// left empty, and never fails the commit.
struct Readback {
  // These four come with a start.
  std::string task;
  std::string traceparent;
  int64_t output_size = 0;
  int32_t unused_attempts = 0;

  std::unique_ptr<v1::Execution> status;  // As of the change, if it was wanted.
};

// One step in an execution's life. A field that is not set keeps its stored value.
struct Change {
  ExecutionId id = 0;
  State state = v1::Execution::STATE_QUEUED;
  bool is_news = false;  // False if the state is the one that watchers already know.

  std::unique_ptr<NewExecution> created;
  std::optional<int32_t> priority;
  std::optional<int64_t> place;  // In its key's line. Set on joining, with or without a key.
  std::optional<absl::Time> due_time;
  std::optional<absl::Time> end_time;
  std::optional<v1::Execution::CancelCause> cancel_cause;
  std::optional<std::string> message;
  std::optional<int32_t> attempts;
  std::optional<int32_t> unused_attempts;  // Those that do not count towards `max_attempts`.
  std::optional<std::string> attempt;      // The latest one, as a serialized v1::Attempt.
  Lease lease;                             // Only with a start.
  std::string result;
  std::optional<int32_t> standing;  // What a restart must know of its notes without reading them.
  std::vector<Note> notes;

  void set_attempt(const v1::Attempt& latest) {
    attempts = latest.number();
    attempt = latest.SerializeAsString();
  }
  // Only for one that has `sharing`, and has never started.
  void ReplaceTask(std::string task) {
    if (created) return void(created->task = std::move(task));
    notes.push_back({.kind = Note::kNewTask, .value = std::move(task)});
  }
  bool starts_attempt() const { return state == v1::Execution::STATE_RUNNING && attempt; }

  bool is_task_written = false;  // By Store::WriteAhead.
  bool wants_status = false;
  Readback read;
};

struct StoredQueue {
  v1::QueueConfig config;
  absl::Time last_start = absl::UnixEpoch();  // So that a rate limit holds through a restart.
};

// The part of a schedule that changes as it fires.
struct ScheduleState {
  v1::ScheduleStatus status;                 // Without the spec.
  absl::Time origin;                         // When the spec was saved.
  absl::Time next = absl::InfiniteFuture();  // Unlike status.next_time, it is kept while paused.
  ExecutionId previous = 0;                  // The latest firing's execution, until it ends.
  std::optional<absl::Time> waiting;         // The firing that `overlap` holds back.
  std::deque<absl::Time> owed;               // The firings that `catch_up` has yet to run.
  std::optional<absl::Time> used_up;         // Since when it has had nothing left to fire.
  std::string submitter;                     // The name of the token that saved the spec.
  std::optional<absl::Time> unmet;           // The first firing since its last success or pause.
};

struct QueueChange {
  std::string name;
  std::optional<StoredQueue> queue;  // Unset deletes it.
};

struct ScheduleChange {
  std::string name;
  std::optional<ScheduleState> state;  // Unset deletes it.
  std::string spec;                    // A serialized v1::ScheduleSpec; empty if unchanged.
};

struct StoredAlert {
  v1::Alert spec;
  int64_t number = 0;  // What its concerns know it by. Another condition or filter gets another.
  std::string submitter;
  ExecutionId last_notice = 0;
};

// What alerts know of their subjects, as numbers, by the queue, the schedule and the alert's
// number.
using ConcernKey = std::tuple<std::string, std::string, int64_t>;
using Concerns = std::map<ConcernKey, std::vector<int64_t>>;

struct Withdrawal {
  ExecutionId id = 0;
  std::string queue;
  std::string idempotency_key;
  ExecutionId retry_of = 0;  // Whose link to it is taken back too.
};

// Deletes ended executions, in the rising order of `ids`, until a few megabytes have gone. So the
// one at which it stops may have lost only the start of its output. An idempotency key is left
// over, with the final state. The oldest of those that were made before `keys_before` go too: at
// most kKeysDeletedAtOnce. It passes over a child that a note names.
struct Expiry {
  static constexpr int64_t kKeysDeletedAtOnce = 10'000;

  std::vector<ExecutionId> ids;
  std::optional<absl::Time> keys_before;

  // The commit fills these in.
  size_t done = 0;                 // How many of `ids` it has dealt with.
  int64_t deleted = 0;             // How many of those were there, and are gone.
  std::vector<ExecutionId> freed;  // Their children, in any order, and some perhaps twice.

  bool empty() const { return ids.empty() && !keys_before; }
  // Merges what the commit has left, and the children of those that are gone, into rising `rest`.
  void AddRestTo(std::vector<ExecutionId>& rest) const {
    rest.insert(rest.begin(), ids.begin() + static_cast<ptrdiff_t>(done), ids.end());
    if (freed.empty()) return;
    rest.insert(rest.end(), freed.begin(), freed.end());
    std::ranges::sort(rest);
    rest.erase(std::unique(rest.begin(), rest.end()), rest.end());
  }
};

// Applied in the order of its members. Output can come first because an attempt writes none until
// its start is committed, and none after its end.
//
// A commit that fails may yet have reached the disk. So a batch can be applied twice with the same
// result, and a refused execution is withdrawn rather than just left out of the next try. The
// creation of an execution that is stored already changes nothing, since it may have moved on.
struct Batch {
  std::vector<Withdrawal> withdrawals;
  std::vector<v1::Output> outputs;
  std::vector<Change> changes;
  std::vector<QueueChange> queues;
  std::vector<ScheduleChange> schedules;
  std::map<std::string, std::optional<StoredAlert>> alerts;  // Unset deletes it.
  std::map<std::string, ExecutionId> last_notices;           // By alert. The higher id is kept.
  Concerns concerns;                                         // An empty one is deleted.
  Expiry expiry;

  bool empty() const {
    return withdrawals.empty() && outputs.empty() && changes.empty() && queues.empty() &&
           schedules.empty() && alerts.empty() && concerns.empty() && expiry.empty();
  }
};

}  // namespace taskloop::server
