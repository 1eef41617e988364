// All that memory holds of an unfinished execution.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "server/store/batch.h"

namespace taskloop::server {

struct Group;
struct KeyLine;
struct Lane;
struct Track;
class RecordOwner;

// Each phase says which list, if any, the record is on.
enum class Phase : uint8_t {
  kAdopted,    // On none: its creation, or the recovery, is not finished.
  kDelayed,    // On the steady due list, for its `delay`.
  kScheduled,  // On the wall clock's due list, for its `start_time`.
  kBlocked,    // On none: it is due, but its dependencies have not all succeeded.
  kBehind,     // In its key's line.
  // In the rest it is the head of its key's line.
  kReady,      // In its track.
  kRunning,    // On none: it has an attempt.
  kBackoff,    // On the steady due list.
  kSuspended,  // On the wall clock's due list, if it has an alarm and has had its review.
};

inline constexpr int64_t kTaskSizeUnit = 64;

struct Record {
  // The bits of `standing`. They are stored, so they may never change.
  enum Flag : uint8_t {
    kNotes = 1,
    kWasSuspended = 2,
    kSuspended = 4,
    // These three come only with kSuspended.
    kAlarm = 8,         // It wakes at its due time.
    kNeedsReview = 16,  // Its notes may ask for more than has been done.
    kEnding = 32,       // It ends when its children have.
  };

  bool Has(Flag flag) const { return (standing & flag) != 0; }
  absl::Time due_time() const { return absl::FromUnixMicros(due_micros); }
  // These go by way of its track, so they are in track.cc.
  Lane& lane() const;
  Group& group() const;
  RecordOwner& owner() const;

  ExecutionId id = 0;
  Track* track = nullptr;
  KeyLine* line = nullptr;  // Null without a key.
  // What sorts the list that it is on.
  union {
    int64_t wake_micros = 0;  // A due list, on whose clock it is.
    int64_t place;            // Its key's line.
    int64_t ready_ticket;     // Its track.
  };
  int64_t due_micros = 0;  // On the wall clock.
  int32_t priority = 0;
  int32_t attempts = 0;    // That have started.
  uint16_t task_size = 0;  // In kTaskSizeUnits.
  Phase phase = Phase::kAdopted;
  uint8_t cancel_cause = v1::Execution::CANCEL_CAUSE_UNSPECIFIED;
  uint8_t standing = 0;
  bool is_blocked : 1 = false;
  bool has_dependencies : 1 = false;
  bool has_schedule : 1 = false;
  bool can_expire : 1 = false;
  bool is_joinable : 1 = false;
  bool is_workflow : 1 = false;
  bool is_child : 1 = false;
  bool has_children : 1 = false;  // That are unfinished.

  // Roughly what it takes in the store.
  int64_t bytes() const { return 200 + task_size * kTaskSizeUnit; }
};

// With malloc's header, that is one cache line for each execution of the backlog.
static_assert(sizeof(Record) <= 56);

// The highest priority, then the one that has been ready longest.
struct StartsSooner {
  bool operator()(const Record* a, const Record* b) const {
    return std::tie(b->priority, a->ready_ticket) < std::tie(a->priority, b->ready_ticket);
  }
};

// Hears from the parts that all of a loop's queues share.
class RecordOwner {
 public:
  virtual void OnDue(Record& record) = 0;
  virtual void Unblock(Record& record) = 0;
  // A running attempt is stopped once this is on disk. Any other record is destroyed at once.
  virtual void Cancel(Record& record, v1::Execution::CancelCause cause,
                      const std::string& reason) = 0;

 protected:
  ~RecordOwner() = default;
};

}  // namespace taskloop::server
