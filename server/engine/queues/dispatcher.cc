#include "server/engine/queues/dispatcher.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "server/engine/base/prepared_task.h"

namespace taskloop::server {
namespace {

// More would keep the store and the workers waiting while the loop launches them.
constexpr int kMostStartsAtOnce = 1000;

std::string NeverFits(const Quantities& needs) {
  std::string text = "no machine that is connected could ever fit it: it needs";
  for (const auto& [name, amount] : needs)
    text += fmt::format(" {}={},", name, FromQuantity(amount));
  text.pop_back();
  return text;
}

}  // namespace

Dispatcher::Dispatcher(const Context& context, ReadyOrder& order, Groups& groups,
                       QueueLimits& limits, Workforce& workforce, Listener& listener)
    : context_(context),
      order_(order),
      groups_(groups),
      limits_(limits),
      workforce_(workforce),
      listener_(listener),
      command_slots_(OpenAccount(context.command_slots, kCommandLane)),
      http_slots_(OpenAccount(context.http_slots, kHttpLane)),
      reservations_(context.loop, [this] {
        if (order_.ReopenThoseWithNeeds()) Wake();
      }) {}

// It wakes even if the lane has run empty, since the dispatch is what gives the slot back.
std::shared_ptr<SlotAccount> Dispatcher::OpenAccount(SlotPool& pool, std::string_view lane) {
  return std::make_shared<SlotAccount>(pool, context_.loop, [this, lane] {
    order_.Reopen(lane);
    if (lane == kCommandLane) order_.Reopen(kLeaveRunningCrew);
    Wake();
  });
}

void Dispatcher::Wake() {
  if (!std::exchange(is_awake_, true)) listener_.OnDispatchWanted();
}

void Dispatcher::OnFreeSlot(std::string_view lane) {
  if (order_.Reopen(lane)) Wake();
}

void Dispatcher::OnLimitsChanged() {
  order_.Reopen(kCommandLane);  // These two are for `workers_only`.
  order_.Reopen(kLeaveRunningCrew);
  groups_.OnLimitsChanged();
  if (limits_.config().paused() || limits_.config().workers_only()) reservations_.Clear();
  Wake();
}

void Dispatcher::Withdraw(Record& record) {
  order_.Erase(record);
  reservations_.OnWithdrawal(record);
}

int64_t Dispatcher::Dispatch(bool is_gate_open, int64_t budget) {
  context_.loop.AssertInEventLoop();
  is_awake_ = is_throttled_ = false;
  const absl::Time now = context_.steady_clock.Now();
  const absl::Time wall_time = context_.clock.Stamp();
  int64_t started = 0;
  int starts = 0;
  const auto is_spent = [&] { return started >= budget || starts == kMostStartsAtOnce; };
  groups_.EndRests(now);

  while (is_gate_open && !is_spent() && limits_.HasRoom(listener_.running())) {
    Record* record = order_.First();
    if (record == nullptr) break;
    Lane& lane = record->lane();
    const int64_t bytes = record->bytes();
    if (record->can_expire && listener_.CancelIfExpired(*record, wall_time)) {
      started += bytes;
      continue;
    }
    const absl::Duration wait = limits_.RateWait(now);
    if (wait > absl::ZeroDuration() && ReserveSlot(lane)) {
      is_throttled_ = true;
      rate_timer_.Set(context_.loop, wait, [this] { Wake(); });
      break;
    }
    std::unique_ptr<Slot> slot = wait > absl::ZeroDuration() ? nullptr : TakeSlot(*record);
    if (!slot) {
      // It tries again after reserving, since it has not heard of what came free meanwhile.
      const bool has_reserved =
          wait <= absl::ZeroDuration() && !lane.needs.empty() && ReserveResources(*record);
      if (!has_reserved) order_.PassOver(lane);
      continue;
    }
    groups_.NoteStart(record->group(), now);  // First, so that one that must rest is not ranked.
    order_.Take(*record);
    reservations_.OnStart(*record);
    limits_.NoteStart(now, wall_time);
    started += bytes;
    ++starts;
    listener_.Start(*record, std::move(slot), wall_time);
  }

  command_slots_->ReturnUnused();
  http_slots_->ReturnUnused();
  WakeAtRestEnd(now);
  if (is_spent()) Wake();
  return started;
}

bool Dispatcher::is_throttled() const {
  const auto could_start = [this](const Lane& lane) {
    return HasFreeSlot(lane) && !MachinesThatCouldFit(lane).empty();
  };
  return is_throttled_ ||
         (limits_.HasRoom(listener_.running()) && groups_.IsAnyThrottled(could_start));
}

void Dispatcher::Explain(const Record& record, v1::Execution& status) const {
  const Lane& lane = record.lane();
  if (limits_.config().paused()) {
    status.set_waiting_for(v1::Execution::WAIT_REASON_QUEUE_PAUSED);
  } else if (LocalSlots(lane) == nullptr && !workforce_.Serves(lane.crew)) {
    status.set_waiting_for(v1::Execution::WAIT_REASON_NO_WORKER);
    if (lane.crew != lane.name && workforce_.Serves(lane.name)) {
      status.set_message("no worker that is connected honours leave_running");
    }
  } else if (!lane.needs.empty() && MachinesThatCouldFit(lane).empty()) {
    status.set_waiting_for(v1::Execution::WAIT_REASON_RESOURCES);
    status.set_message(NeverFits(lane.needs));
  } else {
    status.set_waiting_for(WaitReason(record));
  }
}

v1::Execution::WaitReason Dispatcher::WaitReason(const Record& record) const {
  if (record.group().is_held) return groups_.WaitReason(record.group());
  const Lane& lane = record.lane();
  if (!HasFreeSlot(lane) || !limits_.HasRoom(listener_.running()))
    return v1::Execution::WAIT_REASON_NO_FREE_SLOT;
  if (!lane.needs.empty() && (lane.is_passed_over || !limits_.has_rate()))
    return v1::Execution::WAIT_REASON_RESOURCES;
  return limits_.has_rate() ? v1::Execution::WAIT_REASON_RATE_LIMIT
                            : v1::Execution::WAIT_REASON_UNSPECIFIED;
}

SlotAccount* Dispatcher::LocalSlots(const Lane& lane) const {
  if (lane.name == kHttpLane) return http_slots_.get();
  const bool runs_here =
      lane.name == kCommandLane && !limits_.config().workers_only() && command_slots_->has_slots();
  return runs_here ? command_slots_.get() : nullptr;
}

bool Dispatcher::HasFreeSlot(const Lane& lane) const {
  const SlotAccount* local = LocalSlots(lane);
  return workforce_.HasFreeSlot(lane.crew) || (local != nullptr && local->has_free_slot());
}

std::vector<Machine*> Dispatcher::MachinesThatCouldFit(const Lane& lane) const {
  std::vector<Machine*> machines;
  for (const Worker* worker : workforce_.CrewOf(lane.crew)) machines.push_back(&worker->machine());
  if (const SlotAccount* local = LocalSlots(lane)) machines.push_back(&local->machine());
  std::erase_if(machines, [&](const Machine* machine) { return !machine->CouldFit(lane.needs); });
  return machines;
}

// Only a reservation hears of what other queues give back here, so this machine comes first.
bool Dispatcher::ReserveResources(const Record& record) {
  std::vector<Machine*> machines = MachinesThatCouldFit(record.lane());
  Machine* here = &command_slots_->machine();
  if (std::ranges::count(machines, here) > 0) machines = {here};
  return reservations_.Reserve(record, machines);
}

bool Dispatcher::ReserveSlot(const Lane& lane) {
  if (!lane.needs.empty() && MachinesThatCouldFit(lane).empty()) return false;
  SlotAccount* local = LocalSlots(lane);
  return workforce_.HasFreeSlot(lane.crew) || (local != nullptr && local->Reserve());
}

// Workers go before the server's own slots, which other queues may need.
std::unique_ptr<Slot> Dispatcher::TakeSlot(const Record& record) {
  const AttemptId id{record.id, record.attempts + 1};
  const Bid bid = reservations_.BidOf(record);
  if (std::unique_ptr<Slot> slot = workforce_.TakeSlot(record.lane().crew, id, bid)) return slot;
  SlotAccount* local = LocalSlots(record.lane());
  return local != nullptr ? local->Take(id, bid) : nullptr;
}

void Dispatcher::WakeAtRestEnd(absl::Time now) {
  const absl::Time end = groups_.next_rest_end();
  if (end >= rest_timer_end_) return;
  rest_timer_end_ = end;
  rest_timer_.Set(context_.loop, end - now, [this] {
    rest_timer_end_ = absl::InfiniteFuture();
    Wake();
  });
}

}  // namespace taskloop::server
