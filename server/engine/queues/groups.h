#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "server/engine/base/wall_clock.h"
#include "server/engine/queues/caps.h"
#include "server/engine/queues/queue_limits.h"
#include "server/engine/queues/ready_order.h"

namespace taskloop::server {

// The groups of one queue. It holds each out of the ready order while that is at one of its limits.
// A group lasts as long as it has a record, or its last start could delay another. Loop only.
class Groups {
 public:
  Groups(const Clock& steady_clock, const QueueLimits& limits, Quota& quota, ReadyOrder& order)
      : steady_clock_(steady_clock), limits_(limits), caps_(limits, quota), order_(order) {}

  // Each counts one record. The empty name gives the group that has no limits.
  Group& Add(const std::string& name);
  void Remove(Group& group);
  // Whether the caps have room for so many more in each group.
  absl::Status CheckRoom(const std::map<std::string, int64_t>& more) const;

  void CountRunning(Group& group, int change);
  void NoteStart(Group& group, absl::Time now);
  void RecallStart(const std::string& name, absl::Duration ago);  // After a restart.
  void OnLimitsChanged();

  // Lets those go whose rate allows it. Times are on the steady clock.
  void EndRests(absl::Time now);
  absl::Time next_rest_end() const;
  // Whether its group's rate is all that holds back an execution in a lane that has a slot.
  bool IsAnyThrottled(absl::FunctionRef<bool(const Lane&)> has_slot) const;

  v1::Execution::WaitReason WaitReason(const Group& group) const;  // Of one that is held.

 private:
  Group& Ensure(const std::string& name);
  bool IsFull(const Group& group) const;
  // Either may destroy the group.
  void ReviewRate(Group& group, absl::Time now);  // Has it rest if a start would be too soon.
  void Review(Group& group);

  const Clock& steady_clock_;
  const QueueLimits& limits_;
  const Caps caps_;
  ReadyOrder& order_;
  int64_t records_ = 0;  // In all groups.
  absl::flat_hash_map<std::string_view, std::unique_ptr<Group>> groups_;
  absl::btree_multimap<absl::Time, Group*> resting_;  // By the end of the rest.
};

}  // namespace taskloop::server
