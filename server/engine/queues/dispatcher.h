#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/base/wall_clock.h"
#include "server/engine/queues/groups.h"
#include "server/engine/queues/queue_limits.h"
#include "server/engine/queues/ready_order.h"
#include "server/engine/queues/reservations.h"
#include "server/engine/slots/local_slots.h"
#include "server/engine/slots/workforce.h"

namespace taskloop::server {

// Pairs a queue's ready executions with free slots, as its limits allow. It runs just before the
// journal is flushed, so that a start shares its commit with whatever made room for it. Loop only.
class Dispatcher {
 public:
  class Listener {
   public:
    virtual void OnDispatchWanted() = 0;
    virtual int64_t running() const = 0;
    virtual bool CancelIfExpired(Record& record, absl::Time now) = 0;
    // The record has left the ready order.
    virtual void Start(Record& record, std::unique_ptr<Slot> slot, absl::Time now) = 0;

   protected:
    ~Listener() = default;
  };

  struct Context {
    EventLoop& loop;
    const Clock& steady_clock;
    const WallClock& clock;
    SlotPool& command_slots;
    SlotPool& http_slots;
  };

  Dispatcher(const Context& context, ReadyOrder& order, Groups& groups, QueueLimits& limits,
             Workforce& workforce, Listener& listener);

  // Each asks for a dispatch, because something may be able to start.
  void Wake();
  void OnFreeSlot(std::string_view lane);
  void OnLimitsChanged();
  void Withdraw(Record& record);  // Takes it out of the ready order.

  // Stops once the tasks are many, or come to `budget` bytes. Returns the bytes.
  int64_t Dispatch(bool is_gate_open, int64_t budget);
  // Whether it holds back an execution that only a rate limit keeps from starting.
  bool is_throttled() const;

  // Says why a ready execution has not started.
  void Explain(const Record& record, v1::Execution& status) const;

 private:
  std::shared_ptr<SlotAccount> OpenAccount(SlotPool& pool, std::string_view lane);
  SlotAccount* LocalSlots(const Lane& lane) const;  // Null if its tasks cannot run here.
  bool HasFreeSlot(const Lane& lane) const;
  std::vector<Machine*> MachinesThatCouldFit(const Lane& lane) const;
  v1::Execution::WaitReason WaitReason(const Record& record) const;
  // If either of these fails, the lane is reopened when that may have changed.
  bool ReserveSlot(const Lane& lane);
  std::unique_ptr<Slot> TakeSlot(const Record& record);
  bool ReserveResources(const Record& record);  // As Reservations::Reserve.
  void WakeAtRestEnd(absl::Time now);

  const Context context_;
  ReadyOrder& order_;
  Groups& groups_;
  QueueLimits& limits_;
  Workforce& workforce_;
  Listener& listener_;
  const std::shared_ptr<SlotAccount> command_slots_;
  const std::shared_ptr<SlotAccount> http_slots_;
  Reservations reservations_;
  OwnedTimer rate_timer_;
  OwnedTimer rest_timer_;
  absl::Time rest_timer_end_ = absl::InfiniteFuture();
  bool is_throttled_ = false;
  bool is_awake_ = false;
};

}  // namespace taskloop::server
