// The life of a queue's executions.
//
//   adopted ─▶ delayed | scheduled ─▶ blocked ─▶ behind ─▶ ready ─▶ running ─▶ (ended)
//                                                            ▲──── backoff ◀──┤
//                                                            └─── suspended ◀─┘
//
// An execution skips the waits that it does not need, and can be cancelled from any of them. Every
// step that a restart must know of is written to the journal as it is taken.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include "server/engine/base/due_list.h"
#include "server/engine/base/meters.h"
#include "server/engine/base/prepared_task.h"
#include "server/engine/commit/quota.h"
#include "server/engine/queues/attempts.h"
#include "server/engine/queues/dependencies.h"
#include "server/engine/queues/dispatcher.h"
#include "server/engine/queues/execution_listener.h"
#include "server/engine/queues/expiries.h"
#include "server/engine/queues/joinables.h"
#include "server/engine/queues/key_lines.h"
#include "server/engine/queues/parent_hooks.h"
#include "server/engine/queues/queue_hooks.h"
#include "server/engine/watch/feeds.h"
#include "server/engine/watch/watchers.h"

namespace taskloop::server {

struct Ending {
  State state = v1::Execution::STATE_UNSPECIFIED;
  std::string message;  // One that is cancelled keeps the reason for that.
  std::string result;
};

// Loop only.
class Queue final : public RecordOwner, private Dispatcher::Listener, private Attempt::Listener {
 public:
  // What the queues of a loop share.
  struct Context : Dispatcher::Context {
    Journal& journal;
    Quota& quota;
    DueList<Record>& steady_due;
    DueList<Record>& wall_due;
    Attempts& attempts;
    Dependencies& dependencies;
    Expiries& expiries;
    Watchers& watchers;
    Feeds& feeds;
    const Meters& meters;
    ExecutionListener& listener;
    const QueueHooks& hooks;
    const ParentHooks& parents;
  };

  // `wants_dispatch` is called once for each Dispatch that it needs.
  Queue(const Context& context, StoredQueue stored, std::function<void()> wants_dispatch);

  const std::string& name() const { return limits_.config().name(); }
  const v1::QueueConfig& config() const { return limits_.config(); }
  Groups& groups() { return groups_; }
  const Joinables& joinables() const { return joinables_; }
  Workforce& workforce() { return workforce_; }
  int64_t unfinished() const { return std::ssize(records_); }
  int64_t running() const override { return running_; }  // Those that hold a slot.
  bool is_throttled() const { return dispatcher_.is_throttled(); }

  // Changes the fields that are set, and saves them all.
  void Configure(const v1::QueueConfig& config);
  void SaveSettings();
  int64_t Dispatch(bool is_gate_open, int64_t budget);

  Record* Find(ExecutionId id) const;               // Null once it has ended.
  const auto& records() const { return records_; }  // By id.
  // What memory holds of it.
  Subject SubjectOf(const Record& record, State state) const;
  v1::QueueStatus Status() const;
  void Explain(const Record& record, v1::Execution& status) const;  // Says why it waits.

  // Takes a new execution. If it has dependencies, it is blocked until Unblock.
  Record& Accept(ExecutionId id, PreparedTask prepared, absl::Time now);
  // Gives a joinable execution the action of a later task, and starts its delay again.
  void Coalesce(const Joinables::Joinable& joinable, const PreparedTask& later, absl::Time now);
  // Forgets an execution whose creation could not be saved.
  void Withdraw(ExecutionId id);

  // Takes an execution that someone else has written, without touching the loop. It stays where it
  // is until Release, for one that a schedule has just created, or Resume, after a restart.
  Record& Adopt(const UnfinishedExecution& execution);
  void Release(ExecutionId id);
  void Resume();
  void ResumeAttempt(Record& record, UnfinishedExecution::Running running);

  // For one that is queued.
  void SetPriority(Record& record, int32_t priority);
  void StartNow(Record& record);  // Ends its wait for a time, if it has one.

  void AddNotes(Record& record, std::vector<Note> notes);
  // The outcomes of a suspended handler's review.
  void Wake(Record& record);
  void LetSleep(Record& record, bool waits_for_children);
  // While it has children, this is put off until a later review.
  void End(Record& record, Ending ending, const v1::Attempt* attempt = nullptr);

  void OnDue(Record& record) override;
  void Unblock(Record& record) override;
  void Cancel(Record& record, v1::Execution::CancelCause cause, const std::string& reason) override;

 private:
  struct ChildrenFirst {
    bool operator()(const Record* a, const Record* b) const {
      return a->is_child != b->is_child ? a->is_child : StartsSooner()(a, b);
    }
  };

  void OnDispatchWanted() override { wants_dispatch_(); }
  bool CancelIfExpired(Record& record, absl::Time now) override {
    return context_.expiries.CancelIfLate(record, now);
  }
  void Start(Record& record, std::unique_ptr<Slot> slot, absl::Time now) override;
  void OnProgress(AttemptId id, const v1::Progress& progress) override;
  void OnCheckpoint(Record& record, v1::Checkpoint checkpoint) override;
  void OnAttemptEnd(Record& record, Attempt::End&& end) override;

  void NoteActive();
  // `row` is a NewExecution or an UnfinishedExecution.
  Record& AddRecord(ExecutionId id, const auto& row, const std::shared_ptr<const Terms>& terms);
  void SetTaskSize(Record& record, size_t bytes);
  const Record* OldestWaiting() const;
  void WaitUntilDue(Record& record);
  bool LeaveDueList(Record& record);  // False if it is on none.
  void Join(Record& record);
  void MakeReady(Record& record);
  void Finish(Record& record, Change& change, absl::Time now);
  void Remove(Record& record);

  void EnterReadyOrder(Record& record);
  void LeaveReadyOrder(Record& record);
  void CountRunning(const Record& record, int change);
  int64_t StartWorkflows(int64_t budget);
  void AddNote(Record& record, Change& change, Note note);
  void Suspend(Record& record, Change& change, const v1::Suspension& suspension);
  void PutOffEnd(Record& record, Change& change, Ending ending);
  void SetAside(Record& record, Change& change, int flags);
  void AwaitWakening(Record& record);

  // Returns the change, for the caller to add to.
  Change& Write(const Record& record, State state, bool is_news);

  const Context& context_;
  const std::function<void()> wants_dispatch_;
  QueueLimits limits_;
  ReadyOrder order_{*this};
  Groups groups_{context_.steady_clock, limits_, context_.quota, order_};
  Workforce workforce_;
  Dispatcher dispatcher_;
  KeyLines lines_;
  Joinables joinables_;
  absl::btree_map<ExecutionId, std::unique_ptr<Record>> records_;
  absl::flat_hash_map<ExecutionId, ScheduleLink> schedules_;  // Of the records that have one.
  int64_t last_ticket_ = 0;  // Numbers both the places in line and the order of becoming ready.
  int64_t running_ = 0;
  absl::flat_hash_map<ExecutionId, ExecutionId> parents_;  // Of the records that have one.
  absl::btree_set<Record*, ChildrenFirst> ready_workflows_;
  int64_t running_workflows_ = 0;
  int64_t workflow_bytes_ = 0;  // Of memory, for those.
  int64_t last_note_order_ = 0;
  v1::QueueStatus outcomes_;
};

}  // namespace taskloop::server
