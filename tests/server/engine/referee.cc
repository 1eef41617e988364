#include "tests/server/engine/referee.h"

#include <algorithm>

#include <gtest/gtest.h>

#include "common/proto_time.h"

namespace taskloop::server {
namespace {

v1::ExecutionFilter UnfinishedIn(const std::string& queue) {
  v1::ExecutionFilter filter;
  filter.set_queue(queue);
  filter.add_states(v1::Execution::STATE_QUEUED);
  filter.add_states(v1::Execution::STATE_RUNNING);
  return filter;
}

// How far an execution has come.
int Stage(const v1::Execution& status) {
  if (IsFinal(status.state())) return 1000;
  return 2 * status.attempts_size() + (status.state() == v1::Execution::STATE_QUEUED ? 1 : 0);
}

}  // namespace

v1::Execution Referee::Stored(ExecutionId id) {
  const absl::StatusOr<v1::Execution> found = sim_.store().GetExecution(id, Detail::kTask);
  EXPECT_TRUE(found.ok()) << "lost: execution " << id << " is not in the store";
  return found.value_or(v1::Execution());
}

void Referee::OnAccepted(const v1::Task& task, ExecutionId id) {
  EXPECT_EQ(Stored(id).name(), task.name()) << "lost: execution " << id << " is another task";
  EXPECT_EQ(accepted_.try_emplace(task.name(), id).first->second, id) << "doubled: " << task.name();
}

void Referee::OnStart(AttemptId id, const v1::Task& task) {
  SCOPED_TRACE(fmt::format("at the start of attempt {} of execution {}", id.number, id.execution));
  const v1::Execution execution = Stored(id.execution);
  ASSERT_TRUE(execution.state() == v1::Execution::STATE_RUNNING &&
              execution.attempts_size() == id.number)
      << "write first: the store does not say that it is running";
  EXPECT_LT(std::exchange(last_attempts_[id.execution], id.number), id.number)
      << "attempts: it started twice";
  EXPECT_LE(id.number, std::max(1, task.retry().max_attempts())) << "attempts: too many";
  EXPECT_FALSE(cancelled_.contains(id.execution)) << "cancel: it started after it was cancelled";
  for (const ExecutionId dependency : task.after()) {
    EXPECT_EQ(Stored(dependency).state(), v1::Execution::STATE_SUCCEEDED)
        << "dependency: too early";
  }
  CheckTime(execution);
  CheckKey(execution);
  CheckLimits(execution);
  CheckOverlap(execution);
}

void Referee::CheckTime(const v1::Execution& execution) {
  if (clock_steps_) return;
  const v1::Task& task = execution.task();
  const absl::Time now = sim_.clock().Now();
  EXPECT_GE(now, FromProto(task.start_time())) << "time: before start_time";
  EXPECT_GE(now, FromProto(execution.fire_time())) << "time: before its firing";
  EXPECT_GE(now, FromProto(execution.create_time()) + FromProto(task.delay()))
      << "time: within its delay";
  if (execution.attempts_size() < 2) return;
  const absl::Time failed = FromProto(execution.attempts(execution.attempts_size() - 2).end_time());
  EXPECT_GE(now, failed + FromProto(task.retry().initial_backoff()) * 0.8)
      << "time: within its backoff";
}

void Referee::CheckKey(const v1::Execution& execution) {
  if (execution.key().empty()) return;
  v1::ExecutionFilter filter = UnfinishedIn(execution.queue());
  filter.set_key(execution.key());
  for (const v1::Execution& other : sim_.Executions(filter)) {
    if (other.id() == execution.id()) continue;
    EXPECT_TRUE(other.attempts().empty())
        << "key: execution " << other.id() << " has begun and not ended";
    const v1::Task task = Stored(other.id()).task();
    const bool joined_at_once = task.start_case() == v1::Task::START_NOT_SET &&
                                task.after().empty() && other.schedule().empty();
    EXPECT_FALSE(joined_at_once && other.id() < execution.id() && execution.schedule().empty())
        << "key: it overtook execution " << other.id();
  }
}

void Referee::CheckLimits(const v1::Execution& execution) {
  EXPECT_LE(sim_.runner().running(), max_commands_) << "limit: too many commands";
  const v1::QueueConfig& config = configs_[execution.queue()];
  EXPECT_FALSE(config.paused()) << "limit: the queue is paused";
  if (config.concurrency() > 0) {
    EXPECT_LE(std::ranges::count(sim_.Executions(UnfinishedIn(execution.queue())),
                                 v1::Execution::STATE_RUNNING, &v1::Execution::state),
              config.concurrency())
        << "limit: over the queue's concurrency";
  }
  if (config.rate_limit() > 0 && !clock_steps_) {
    const absl::Time start = FromProto(execution.attempts().rbegin()->start_time());
    EXPECT_GE(start - std::exchange(last_starts_[execution.queue()], start),
              absl::Seconds(0.999 / config.rate_limit()))
        << "limit: over the queue's rate";
  }
}

void Referee::CheckOverlap(const v1::Execution& execution) {
  if (!execution.has_fire_time() ||
      specs_[execution.schedule()].overlap() == v1::ScheduleSpec::OVERLAP_ALLOW)
    return;
  v1::ExecutionFilter filter = UnfinishedIn(execution.queue());
  filter.set_schedule(execution.schedule());
  EXPECT_EQ(std::ranges::count_if(sim_.Executions(filter), &v1::Execution::has_fire_time), 1)
      << "overlap: another of its schedule is unfinished";
}

void Referee::OnStatusSeen(const v1::Execution& status) {
  EXPECT_GE(Stage(Stored(status.id())), Stage(status))
      << "undone: execution " << status.id() << " is not that far";
  if (!IsFinal(status.state())) return;
  EXPECT_EQ(final_states_.try_emplace(status.id(), status.state()).first->second, status.state())
      << "final: execution " << status.id() << " ended in two ways";
}

void Referee::OnOutputSeen(const v1::Output& output) {
  const std::string stored = sim_.StoredOutput(output.execution_id());
  EXPECT_EQ(stored.substr(std::min<size_t>(output.offset(), stored.size()), output.data().size()),
            output.data())
      << "undone: this output of execution " << output.execution_id() << " is not stored";
}

void Referee::CheckStream(const std::vector<v1::Event>& events, int64_t offset, bool is_complete) {
  int stage = 0;
  for (const v1::Event& event : events) {
    if (event.has_output()) {
      EXPECT_EQ(event.output().offset(), offset) << "stream: output was skipped or repeated";
      offset += std::ssize(event.output().data());
      OnOutputSeen(event.output());
    } else {
      EXPECT_LT(std::exchange(stage, Stage(event.execution())), Stage(event.execution()))
          << "stream: out of order";
    }
  }
  if (!is_complete) return;
  ASSERT_TRUE(!events.empty() && IsFinal(events.back().execution().state()))
      << "stream: no final status";
  EXPECT_GE(offset, events.back().execution().output_size())
      << "stream: it ended before its output";
}

void Referee::CheckEnd() {
  for (const auto& [name, id] : accepted_) EXPECT_EQ(Stored(id).name(), name) << "lost: " << name;
  for (const v1::Execution& execution : sim_.Executions()) {
    SCOPED_TRACE(execution.ShortDebugString());
    EXPECT_TRUE(IsFinal(execution.state())) << "final: it never ended";
    OnStatusSeen(execution);
    if (cancelled_.contains(execution.id()) && execution.cancel_cause() != 0) {
      EXPECT_NE(execution.state(), v1::Execution::STATE_FAILED) << "cancel: it was forgotten";
    }
    if (!has_doubt_ && !accepted_.contains(execution.name())) {
      EXPECT_FALSE(refused_.contains(execution.name())) << "refused: it was stored all the same";
    }
    CheckOutput(Stored(execution.id()));
  }
  const auto listed = sim_.Call(ListSchedules, v1::ListSchedulesRequest());
  ASSERT_TRUE(listed.ok());
  for (const v1::ScheduleStatus& schedule : listed->schedules()) CheckFirings(schedule);
}

void Referee::CheckOutput(const v1::Execution& execution) {
  std::map<int32_t, std::string> written;
  const Replay replay = *sim_.store().ReadOutput(execution.id(), 0);
  for (const v1::Output& output : replay.outputs) {
    written[output.attempt()] += output.data();
  }
  for (const v1::Attempt& attempt : execution.attempts()) {
    const std::string whole =
        Script::Of(execution.task()).Output({execution.id(), attempt.number()});
    const bool succeeded = attempt.outcome() == v1::Attempt::OUTCOME_SUCCEEDED;
    const std::string& stored = written[attempt.number()];
    EXPECT_EQ(stored, succeeded ? whole : whole.substr(0, stored.size()))
        << "output: not what was written";
    if (succeeded && execution.task().has_handler()) {
      EXPECT_EQ(execution.result(), std::to_string(attempt.number()))
          << "result: from another attempt";
    }
  }
}

void Referee::CheckFirings(const v1::ScheduleStatus& schedule) {
  SCOPED_TRACE(schedule.ShortDebugString());
  const v1::ScheduleSpec& spec = schedule.spec();
  v1::ExecutionFilter filter;
  filter.set_schedule(spec.name());
  std::set<absl::Time> firings;
  for (const v1::Execution& execution : sim_.Executions(filter)) {
    if (!execution.has_fire_time() || (clock_steps_ && spec.has_fixed_delay())) continue;
    EXPECT_TRUE(firings.insert(FromProto(execution.fire_time())).second) << "firing: it ran twice";
  }
  EXPECT_EQ(schedule.runs(),
            std::ranges::count_if(sim_.Executions(filter), &v1::Execution::has_fire_time))
      << "firing: the count of runs is wrong";
  EXPECT_FALSE(schedule.has_next_time()) << "firing: it should be used up";
  if (spec.max_runs() > 0) {
    EXPECT_LE(schedule.runs(), spec.max_runs()) << "firing: over max_runs";
  } else if (spec.has_fixed_rate() && !clock_steps_) {
    const absl::Duration span = FromProto(spec.end_time()) - FromProto(spec.start_time());
    EXPECT_EQ(schedule.runs() + schedule.skipped() + schedule.missed(),
              span / FromProto(spec.fixed_rate()) + 1)
        << "firing: one is not accounted for";
  }
}

}  // namespace taskloop::server
