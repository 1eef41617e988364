#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/server/engine/simulation.h"

namespace taskloop::server {

// Holds the engine to the promises of docs/guarantees.md. It sees only what clients and tasks see,
// and what is in the store. Each failure begins with the name of the check.
class Referee {
 public:
  // With `clock_steps`, it cannot judge delays and rates by the wall clock.
  Referee(Simulation& sim, int max_commands, bool clock_steps)
      : sim_(sim), max_commands_(max_commands), clock_steps_(clock_steps) {}

  // Each task has a name of its own.
  void OnAccepted(const v1::Task& task, ExecutionId id);
  void OnRefused(const v1::Task& task) { refused_.insert(task.name()); }
  void OnCancelled(ExecutionId id) { cancelled_.insert(id); }
  void OnConfigured(const v1::QueueConfig& config) { configs_[config.name()] = config; }
  void OnScheduled(const v1::ScheduleSpec& spec) { specs_[spec.name()] = spec; }
  // After one of these, a refused task may have been stored for good.
  void OnCommitInDoubt() { has_doubt_ = true; }

  void OnStart(AttemptId id, const v1::Task& task);
  void OnStatusSeen(const v1::Execution& status);
  void OnOutputSeen(const v1::Output& output);

  // Once the faults have stopped and all work has had time to end.
  void CheckEnd();
  void CheckStream(const std::vector<v1::Event>& events, int64_t offset, bool is_complete);

 private:
  v1::Execution Stored(ExecutionId id);
  void CheckTime(const v1::Execution& execution);
  void CheckKey(const v1::Execution& execution);
  void CheckLimits(const v1::Execution& execution);
  void CheckOverlap(const v1::Execution& execution);
  void CheckOutput(const v1::Execution& execution);
  void CheckFirings(const v1::ScheduleStatus& schedule);

  Simulation& sim_;
  const int max_commands_;
  const bool clock_steps_;
  bool has_doubt_ = false;

  std::map<std::string, ExecutionId> accepted_;
  std::set<std::string> refused_;
  std::set<ExecutionId> cancelled_;
  std::map<std::string, v1::QueueConfig> configs_;
  std::map<std::string, v1::ScheduleSpec> specs_;
  std::map<ExecutionId, int32_t> last_attempts_;
  std::map<std::string, absl::Time> last_starts_;  // By queue.
  std::map<ExecutionId, State> final_states_;
};

}  // namespace taskloop::server
