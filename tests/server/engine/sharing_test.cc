// Groups, caps, expiry, coalescing and resources, one behaviour at a time.

#include <gmock/gmock.h>

#include "common/proto_time.h"
#include "tests/server/engine/simulated_worker.h"

namespace taskloop::server {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

v1::Task InGroup(const std::string& group, v1::Task task) {
  task.set_group(group);
  return task;
}

v1::Task Needing(const std::string& resource, double amount, v1::Task task) {
  (*task.mutable_resources())[resource] = amount;
  return task;
}

v1::Task Expiring(absl::Duration after, v1::Task task) {
  *task.mutable_expire_after() = ToProto(after);
  return task;
}

v1::Task Debounced(const std::string& version) {
  v1::Task task = CommandTask("reindex");
  task.mutable_command()->add_argv(version);
  task.set_coalesce_key("index");
  *task.mutable_delay() = ToProto(absl::Seconds(10));
  *task.mutable_max_delay() = ToProto(absl::Seconds(25));
  return task;
}

absl::StatusOr<v1::SubmitBatchResponse> SubmitAll(Simulation& sim,
                                                  const std::vector<v1::Task>& tasks) {
  v1::SubmitBatchRequest request;
  request.mutable_tasks()->Add(tasks.begin(), tasks.end());
  return sim.Call(SubmitBatch, request);
}

absl::Duration FirstStart(Simulation& sim, ExecutionId id) {
  return FromProto(sim.Get(id).attempts(0).start_time()) - SimulatedWallClock::kStart;
}

TEST(Groups, TakeTurnsWithinAPriorityAndThoseWithoutOneAreAGroupToo) {
  Simulation sim({.limits = {.max_commands = 1}});
  v1::Task urgent = InGroup("a", CommandTask("urgent"));
  urgent.set_priority(1);
  ASSERT_TRUE(SubmitAll(sim, {CommandTask("1"), CommandTask("2"), CommandTask("3"),
                              InGroup("a", CommandTask("a1")), InGroup("a", CommandTask("a2")),
                              InGroup("b", CommandTask("b1")), urgent})
                  .ok());

  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("urgent", "1", "b1", "a1", "2", "a2", "3"));
}

TEST(Groups, StartsInAnotherLaneDoNotCostAGroupItsTurnAtABusyOne) {
  Simulation sim({.limits = {.max_commands = 1}});
  SimulatedWorker worker(sim, {});
  worker.Connect();
  std::vector<v1::Task> tasks(5, InGroup("a", CommandTask("a", {.millis = 100})));
  tasks.push_back(InGroup("b", CommandTask("b")));
  tasks.insert(tasks.end(), 100, InGroup("b", HandlerTask("quick")));
  ASSERT_TRUE(SubmitAll(sim, tasks).ok());

  sim.RunFor(absl::Milliseconds(105));

  EXPECT_THAT(sim.started(), ElementsAre("a", "b"));
}

TEST(Groups, ALimitHoldsBackOnlyItsGroupAndSaysSoUntilItIsLifted) {
  Simulation sim;
  sim.Configure("default", [](auto& config) { config.set_group_concurrency(1); });
  const Script hangs{.millis = 60'000};
  sim.Submit(InGroup("a", CommandTask("a1", hangs)));
  const ExecutionId held = sim.Submit(InGroup("a", CommandTask("a2")));
  sim.Submit(InGroup("b", CommandTask("b", hangs)));
  sim.Submit(CommandTask("1", hangs));
  sim.Submit(CommandTask("2", hangs));

  EXPECT_THAT(sim.started(), ElementsAre("a1", "b", "1", "2"));
  EXPECT_EQ(sim.Get(held).waiting_for(), v1::Execution::WAIT_REASON_GROUP_CONCURRENCY);
  sim.Configure("default", [](auto& config) { config.set_group_concurrency(0); });
  EXPECT_EQ(sim.started().back(), "a2");
}

TEST(Groups, ARateOutlastsTheGroupsTasksAndARestart) {
  Simulation sim;
  sim.Configure("default", [](auto& config) { config.set_group_rate_limit(0.1); });
  sim.Submit(InGroup("a", CommandTask("first")));
  sim.RunFor(absl::Seconds(1));
  const ExecutionId second = sim.Submit(InGroup("a", CommandTask("second")));
  EXPECT_EQ(sim.Get(second).waiting_for(), v1::Execution::WAIT_REASON_GROUP_RATE_LIMIT);
  sim.RunFor(absl::Seconds(10));

  sim.Restart();
  const ExecutionId third = sim.Submit(InGroup("a", CommandTask("third")));
  const ExecutionId other = sim.Submit(InGroup("b", CommandTask("other")));
  sim.RunUntilIdle();

  EXPECT_EQ(FirstStart(sim, second), absl::Seconds(10));
  EXPECT_EQ(FirstStart(sim, third), absl::Seconds(20));
  EXPECT_EQ(FirstStart(sim, other), absl::Seconds(11));
}

TEST(Groups, OneThatRunsEmptyBetweenItsStartsGetsNoBurstAtAHighRate) {
  Simulation sim;
  sim.Configure("default", [](auto& config) { config.set_group_rate_limit(200); });
  for (int i = 0; i < 10; ++i) {
    const ExecutionId id = sim.Submit(InGroup("a", CommandTask("quick", {.millis = 1})));
    while (!sim.Get(id).has_end_time()) sim.RunFor(absl::Milliseconds(1));

    EXPECT_EQ(FirstStart(sim, id), i * absl::Milliseconds(5));
  }
}

TEST(Caps, RefuseAWholeBatchButNotADuplicate) {
  Simulation sim;
  sim.Configure("default", [](auto& config) {
    config.set_max_queued(3);
    config.set_group_max_queued(1);
  });
  const v1::Task plain = CommandTask("plain");
  sim.Submit(InGroup("a", Debounced("1")));

  EXPECT_EQ(SubmitAll(sim, {plain, InGroup("a", plain)}).status(),
            absl::ResourceExhaustedError("group a of queue default has 1 unfinished, so 1 more "
                                         "would pass its limit of 1 (group_max_queued)"));
  EXPECT_THAT(SubmitAll(sim, {plain, plain, plain}).status().ToString(), HasSubstr("(max_queued)"));
  EXPECT_TRUE(SubmitAll(sim, {plain, plain, InGroup("a", Debounced("2"))}).ok());
}

TEST(Caps, AScheduleMissesItsFiringsWhileItsGroupIsFull) {
  Simulation sim;
  sim.Configure("default", [](auto& config) { config.set_group_max_queued(2); });
  v1::ScheduleSpec spec;
  spec.set_name("often");
  *spec.mutable_task() = InGroup("a", CommandTask("slow", {.millis = 9'500}));
  *spec.mutable_fixed_rate() = ToProto(absl::Seconds(1));
  spec.set_overlap(v1::ScheduleSpec::OVERLAP_ALLOW);
  sim.Put(spec);

  sim.RunFor(absl::Seconds(9));
  EXPECT_EQ(sim.GetSchedule("often").runs(), 2);
  sim.RunFor(absl::Seconds(9));
  EXPECT_EQ(sim.GetSchedule("often").runs(), 4);
}

TEST(Expiry, CountsFromTheStartAndHoldsThroughARestart) {
  Simulation sim;
  v1::Task task = Expiring(absl::Seconds(5), HandlerTask("unserved"));
  *task.mutable_delay() = ToProto(absl::Seconds(10));
  const ExecutionId id = sim.Submit(task);

  sim.Restart(absl::Seconds(12));
  sim.RunUntilIdle();

  EXPECT_EQ(sim.Get(id).cancel_cause(), v1::Execution::CANCEL_CAUSE_EXPIRED);
  EXPECT_EQ(FromProto(sim.Get(id).end_time()) - SimulatedWallClock::kStart, absl::Seconds(15));
}

TEST(Expiry, LetsAnAttemptFinishButStartsNoOther) {
  Simulation sim;
  const ExecutionId good =
      sim.Submit(Expiring(absl::Seconds(1), CommandTask("good", {.millis = 2000})));
  const ExecutionId bad =
      sim.Submit(Expiring(absl::Seconds(1), CommandTask("bad", {.millis = 2000, .failures = 1})));

  sim.RunFor(absl::Seconds(2));

  EXPECT_EQ(sim.Get(good).state(), v1::Execution::STATE_SUCCEEDED);
  EXPECT_EQ(sim.Get(bad).cancel_cause(), v1::Execution::CANCEL_CAUSE_EXPIRED);
  EXPECT_EQ(sim.Get(bad).attempts(0).outcome(), v1::Attempt::OUTCOME_FAILED);
}

TEST(Expiry, AStartThatTheStoreHoldsUpPastTheDeadlineNeverRuns) {
  Simulation sim;
  v1::Task task = Expiring(absl::Seconds(1), CommandTask("stale"));
  *task.mutable_delay() = ToProto(absl::Seconds(1));
  const ExecutionId id = sim.Submit(task);

  sim.store().fault = FaultyStore::Fault::kLosesCommit;
  sim.RunFor(absl::Seconds(5));
  sim.store().fault = FaultyStore::Fault::kNone;
  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), IsEmpty());
  EXPECT_EQ(sim.Get(id).cancel_cause(), v1::Execution::CANCEL_CAUSE_EXPIRED);
}

TEST(Coalescing, TheLatestActionRunsOnceItIsQuietOrAtTheMaxDelay) {
  Simulation sim;
  std::vector<std::string> versions;
  sim.runner().on_start = [&](AttemptId, const v1::Task& task) {
    versions.push_back(task.command().argv(1));
  };
  std::vector<ExecutionId> ids;
  for (const char* version : {"1", "2", "3", "4", "5", "6"}) {
    ids.push_back(sim.Submit(Debounced(version)));
    sim.Restart(absl::Seconds(1));
    sim.RunFor(absl::Seconds(6));
  }

  sim.RunUntilIdle();

  EXPECT_THAT(ids, ElementsAre(1, 1, 1, 1, 2, 2));
  EXPECT_THAT(versions, ElementsAre("4", "6"));
  EXPECT_EQ(FirstStart(sim, 1), absl::Seconds(25));
  EXPECT_EQ(FirstStart(sim, 2), absl::Seconds(45));
}

TEST(Coalescing, JoinsWithinABatchAndKeepsTheOtherFieldsOfTheFirst) {
  Simulation sim;
  v1::Task later = Debounced("2");
  later.set_priority(7);

  const auto response = SubmitAll(sim, {Debounced("1"), later});

  EXPECT_THAT(response->ids(), ElementsAre(1, 1));
  EXPECT_EQ(response->duplicates(), 1);
  EXPECT_EQ(sim.Get(1).task().DebugString(), Debounced("2").DebugString());
  EXPECT_EQ(SubmitAll(sim, {Debounced("3"), InGroup("a", later)}).status(),
            absl::AlreadyExistsError(
                "tasks[1].coalesce_key: it belongs to a task with another group, execution 1"));
  EXPECT_EQ(sim.Get(1).task().command().argv(1), "2");
}

TEST(Resources, TenthsAddUpAndWhatCouldNeverFitHoldsUpNothing) {
  Simulation sim({.limits = {.resources = {{"cpu", 1}}}});
  const ExecutionId huge = sim.Submit(Needing("cpu", 1.5, CommandTask("huge")));
  ExecutionId last = 0;
  for (int i = 0; i < 11; ++i) last = sim.Submit(Needing("cpu", 0.1, CommandTask("tenth")));

  EXPECT_EQ(sim.started().size(), 10);
  EXPECT_EQ(sim.Get(last).waiting_for(), v1::Execution::WAIT_REASON_RESOURCES);
  EXPECT_EQ(sim.Get(last).message(), "");
  EXPECT_THAT(sim.Get(huge).message(), HasSubstr("could ever fit it: it needs cpu=1.5"));
}

TEST(Resources, AReservationKeepsOnlyWhatItNeedsAndGivesWayToAHigherPriority) {
  Simulation sim({.limits = {.resources = {{"cpu", 4}, {"licence", 1}}}});
  sim.Submit(Needing("cpu", 1, CommandTask("running", {.millis = 1000})));
  sim.Submit(Needing("cpu", 4, CommandTask("large")));
  sim.Submit(Needing("cpu", 1, CommandTask("small")));
  sim.Submit(Needing("cpu", 1, CommandTask("another queue's")), "other");
  sim.Submit(Needing("licence", 1, CommandTask("unrelated")));
  v1::Task urgent = Needing("cpu", 2, CommandTask("urgent"));
  urgent.set_priority(1);
  sim.Submit(urgent);

  sim.RunFor(absl::Seconds(1));
  EXPECT_THAT(sim.started(), ElementsAre("running", "unrelated", "urgent", "large"));
  sim.RunUntilIdle();
  EXPECT_EQ(sim.started().size(), 6);
}

TEST(Resources, AReservationEndsWithACancelOrAPause) {
  for (const bool pauses : {false, true}) {
    Simulation sim({.limits = {.resources = {{"cpu", 2}}}});
    sim.Submit(Needing("cpu", 1, CommandTask("running")));
    const ExecutionId large = sim.Submit(Needing("cpu", 2, CommandTask("large")));
    sim.Submit(Needing("cpu", 1, CommandTask("small")), "other");

    pauses ? sim.Configure("default", [](auto& config) { config.set_paused(true); })
           : sim.Cancel(large);

    EXPECT_THAT(sim.started(), ElementsAre("running", "small"));
  }
}

}  // namespace
}  // namespace taskloop::server
