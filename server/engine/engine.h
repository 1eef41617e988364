// The engine runs executions and schedules. It has no threads, clocks or I/O of its own, so a
// simulation can give it manual ones. docs/architecture.md has the threading model.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/alerts/alerts.h"
#include "server/engine/base/limits.h"
#include "server/engine/base/meters.h"
#include "server/engine/base/turns.h"
#include "server/engine/commit/deleter.h"
#include "server/engine/queues/shards.h"
#include "server/engine/schedules/scheduler.h"
#include "server/engine/shutdown.h"
#include "server/engine/workflows/families.h"

namespace taskloop::server {

// All of it outlives the engine, but the loops must run nothing once that is destroyed.
struct Environment {
  std::vector<EventLoop*> queue_loops;
  EventLoop& control_loop;  // For schedules, retention, shutdown and whatever spans queues.
  StoreThread writer;
  StoreThread lookups;  // For quick reads, which a long listing or replay must not hold up.
  StoreThread replays;  // For what streams send.
  StoreThread scans;    // For searches, which take it in turns.
  WallClock& clock;
  Runner& commands;
  Runner& http;
  UrlRedactor redact_url;
  std::string public_url;  // For the links in notices. It may be empty.
  uint64_t seed = 0;
  Meters meters;
  std::function<void(bool)> on_serving_change;
  std::function<void(absl::Status)> on_shut_down;  // An error means that something is unsaved.
};

// Owns the parts and wires them together. Only the API's calls see it whole. Any thread may call
// it.
class Engine final : private ExecutionListener {
 public:
  Engine(Environment environment, const Limits& limits);

  // Reads the store on this thread. It changes nothing there, and leaves the loops unused.
  absl::Status Restore();
  // Sets the work going. No call may be made before it.
  void Start();

  absl::Time Now() const { return environment_.clock.Stamp(); }
  Hold Keep(ExecutionId id) const { return holds_->Keep(id); }
  ExecutionId last_id() const { return ids_.last(); }
  PreparedTask Prepare(const Caller& caller, const std::string& queue, const v1::Task& task) const;

  EventLoop& control_loop() const { return environment_.control_loop; }
  const StoreThread& lookups() const { return environment_.lookups; }
  const StoreThread& replays() const { return environment_.replays; }
  const StoreThread& scans() const { return environment_.scans; }
  const Deliveries& deliveries() const { return deliveries_; }
  Holds& holds() const { return *holds_; }
  const Machine& machine() const { return *machine_; }
  HeadStart& head_start() { return committer_.head_start(); }
  Gate& gate() { return gate_; }
  Deleter& deleter() { return deleter_; }
  Turns& retry_turns() { return retry_turns_; }
  Shards& shards() { return shards_; }
  Families& families() { return families_; }
  Scheduler& scheduler() { return scheduler_; }
  Alerts& alerts() { return alerts_; }
  Shutdown& shutdown() { return shutdown_; }

 private:
  void OnScheduledChange(const ScheduleLink& schedule, ExecutionId id, State state) override {
    scheduler_.OnExecutionChanged(schedule, id, state);
  }

  const Environment environment_;
  IdSource ids_;
  const std::shared_ptr<Holds> holds_ = std::make_shared<Holds>();
  Deliveries deliveries_;
  Gate gate_;
  Committer committer_;
  Retention retention_;
  Deleter deleter_{control_loop(), committer_, *holds_, retention_};
  Turns retry_turns_{control_loop()};
  const std::shared_ptr<Machine> machine_ = std::make_shared<Machine>();
  SlotPool command_slots_;
  SlotPool http_slots_;
  Shards shards_;
  Families families_{
      {shards_, environment_.clock, ids_, gate_.quota(), replays(), environment_.redact_url}};
  Scheduler scheduler_;
  Alerts alerts_;
  Shutdown shutdown_;
};

}  // namespace taskloop::server
