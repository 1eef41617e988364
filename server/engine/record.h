// All that memory holds of an unfinished execution, and the lists that it waits on.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include <absl/container/btree_set.h>

#include "server/store/batch.h"

namespace taskloop::server {

class Queue;
class Worker;
struct KeyLine;
struct Lane;

// Each phase says which list, if any, the record is on.
enum class Phase : uint8_t {
  kHeld,       // On none: its creation, or the recovery, is not finished.
  kDelayed,    // On the steady due list, for its `delay`.
  kScheduled,  // On the wall clock's due list, for its `start_time`.
  kBlocked,    // On none: it is due, but its dependencies have not all succeeded.
  kBehind,     // In its key's line.
  // In the rest it is the head of its key's line.
  kReady,    // In its lane.
  kRunning,  // On none: it has an attempt.
  kBackoff,  // On the steady due list.
};

struct Record {
  ExecutionId id = 0;
  Lane* lane = nullptr;
  KeyLine* line = nullptr;  // Null without a key.
  int64_t order = 0;        // Its position on the list that it is on.
  int64_t due_micros = 0;   // On the wall clock.
  int32_t priority = 0;
  int32_t attempts = 0;  // That have started.
  uint16_t task_kib = 0;
  Phase phase = Phase::kHeld;
  uint8_t cancel_cause = v1::Execution::CANCEL_CAUSE_UNSPECIFIED;
  bool is_blocked = false;
  bool has_dependencies = false;
  bool has_schedule = false;
};

// With malloc's header, that is one cache line for each execution of the backlog.
static_assert(sizeof(Record) <= 56);

// The highest priority, then the one that has been ready longest.
struct StartsSooner {
  bool operator()(const Record* a, const Record* b) const {
    return std::tie(b->priority, a->order) < std::tie(a->priority, b->order);
  }
};

// The executions of a queue that need the same kind of slot. A lane without a free slot is passed
// over whole, so it holds up no other.
struct Lane {
  Queue* queue = nullptr;
  std::string name;
  int64_t records = 0;  // In any phase.
  absl::btree_set<Record*, StartsSooner> ready;
  std::vector<Worker*> workers;  // That offer it.
  size_t next_worker = 0;
};

}  // namespace taskloop::server
