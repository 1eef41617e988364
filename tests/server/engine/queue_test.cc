#include <limits>

#include <gmock/gmock.h>

#include "common/proto_time.h"
#include "server/engine/queues/backoff.h"
#include "tests/server/engine/simulated_worker.h"

namespace taskloop::server {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Property;

v1::Task Keyed(const std::string& name, const std::string& key, const Script& script = {}) {
  v1::Task task = CommandTask(name, script);
  task.set_key(key);
  return task;
}

v1::Task After(ExecutionId id, v1::Task task) {
  task.add_after(id);
  return task;
}

TEST(KeyOrder, RetryKeepsItsPlaceThroughARestartWhileOtherKeysRun) {
  Simulation sim;
  sim.Submit(Keyed("A", "acme", {.failures = 2}));
  sim.Submit(Keyed("B", "acme"));
  sim.Submit(Keyed("C", "acme"));
  sim.RunFor(absl::Milliseconds(100));

  sim.Restart();
  sim.Submit(Keyed("other", "globex"));
  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("A", "other", "A", "A", "B", "C"));
}

TEST(KeyOrder, PriorityOrdersTheQueueButNotALine) {
  Simulation sim({.limits = {.max_commands = 1}});
  sim.Submit(CommandTask("running"));
  sim.Submit(Keyed("first", "acme"));
  for (v1::Task task : {Keyed("second", "acme"), CommandTask("urgent")}) {
    task.set_priority(9);
    sim.Submit(task);
  }

  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("running", "urgent", "first", "second"));
}

TEST(KeyOrder, ADelayedTaskJoinsWhenItIsDueAndARestartKeepsThatPlace) {
  Simulation sim;
  sim.Configure("default", [](auto& config) { config.set_paused(true); });
  v1::Task delayed = Keyed("delayed", "acme");
  *delayed.mutable_delay() = ToProto(absl::Seconds(1));
  sim.Submit(delayed);
  sim.Submit(Keyed("before", "acme"));
  sim.RunFor(absl::Seconds(2));
  sim.Submit(Keyed("after", "acme"));

  sim.Restart();
  sim.Configure("default", [](auto& config) { config.set_paused(false); });
  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("before", "delayed", "after"));
}

TEST(Dispatch, ALaneWithoutAWorkerHoldsUpNoOther) {
  Simulation sim;
  const ExecutionId stuck = sim.Submit(HandlerTask("stuck"));
  sim.Submit(CommandTask("free"));

  EXPECT_THAT(sim.started(), ElementsAre("free"));
  EXPECT_EQ(sim.Get(stuck).waiting_for(), v1::Execution::WAIT_REASON_NO_WORKER);
}

TEST(Dispatch, AStatusThatWasReadBeforeAnAttemptIsNotGivenTheWaitAfterIt) {
  Simulation sim;
  v1::Task task = CommandTask("fails", {.failures = 1});
  *task.mutable_delay() = ToProto(absl::Seconds(1));
  const ExecutionId id = sim.Submit(task);
  v1::Execution stale = sim.Executions().at(0);
  sim.RunFor(absl::Milliseconds(1100));

  sim.engine().shards().PostTo("default", [&](Shard& shard) { shard.Decorate(stale); });

  EXPECT_EQ(sim.Get(id).waiting_for(), v1::Execution::WAIT_REASON_RETRY_BACKOFF);
  EXPECT_EQ(stale.waiting_for(), v1::Execution::WAIT_REASON_UNSPECIFIED);
}

TEST(Dispatch, QueuesTakeTurnsAtTheServersSlots) {
  Simulation sim({.limits = {.max_commands = 1}});
  for (int i = 0; i < 5; ++i) sim.Submit(CommandTask("busy"), "busy");
  for (int i = 0; i < 2; ++i) sim.Submit(CommandTask("quiet"), "quiet");

  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("busy", "busy", "quiet", "busy", "quiet", "busy", "busy"));
}

TEST(Dispatch, ARateLimitHoldsThroughARestart) {
  Simulation sim;
  sim.Configure("default", [](auto& config) { config.set_rate_limit(1.0 / 60); });
  sim.Submit(CommandTask("A"));
  const ExecutionId second = sim.Submit(CommandTask("B"));

  sim.Restart(absl::Seconds(30));
  sim.RunFor(absl::Seconds(29));
  EXPECT_EQ(sim.Get(second).waiting_for(), v1::Execution::WAIT_REASON_RATE_LIMIT);
  sim.RunFor(absl::Seconds(2));

  EXPECT_THAT(sim.started(), ElementsAre("A", "B"));
}

TEST(Dispatch, AcceptingAndStartingShareACommitAsDoEndingAndStartingTheNext) {
  Simulation sim;
  sim.Submit(Keyed("A", "acme"));
  EXPECT_EQ(sim.store().commits, 1);
  sim.Submit(Keyed("B", "acme"));

  sim.RunFor(absl::Milliseconds(10));

  EXPECT_THAT(sim.started(), ElementsAre("A", "B"));
  EXPECT_EQ(sim.store().commits, 3);
}

TEST(LongTimes, NoDelayOrTimeoutFiresEarly) {
  for (const int days : {25, 50, 36'500}) {
    const absl::Duration wait = absl::Hours(24) * days;
    Simulation sim({.limits = {.retention = absl::Hours(24) * 36'500}});
    v1::Task task = CommandTask("slow", {.millis = std::numeric_limits<int64_t>::max()});
    *task.mutable_delay() = *task.mutable_timeout() = ToProto(wait);
    const ExecutionId id = sim.Submit(task);

    sim.RunFor(wait - absl::Milliseconds(1));
    EXPECT_THAT(sim.started(), IsEmpty());
    sim.RunFor(wait);
    EXPECT_EQ(sim.Get(id).state(), v1::Execution::STATE_RUNNING);
    sim.RunFor(absl::Milliseconds(1));
    EXPECT_EQ(sim.Get(id).attempts(0).outcome(), v1::Attempt::OUTCOME_TIMED_OUT);
  }
}

TEST(LongTimes, AStartTimeFollowsTheWallClockAndADelayDoesNot) {
  Simulation sim;
  v1::Task delayed = CommandTask("delayed");
  *delayed.mutable_delay() = ToProto(absl::Hours(2));
  v1::Task timed = CommandTask("timed");
  *timed.mutable_start_time() = ToProto(sim.clock().Now() + absl::Hours(2));
  sim.Submit(delayed);
  sim.Submit(timed);

  sim.clock().Step(absl::Hours(3));
  sim.RunFor(absl::Seconds(1));

  EXPECT_THAT(sim.started(), ElementsAre("timed"));
}

TEST(Backoff, GrowsByTheMultiplierAndIsShortenedByAtMostAFifth) {
  EXPECT_EQ(Backoff({}, 1, 0), absl::Seconds(1));
  EXPECT_EQ(Backoff({}, 4, 0), absl::Seconds(8));
  EXPECT_EQ(Backoff({}, 1, 1), absl::Milliseconds(800));
}

TEST(Backoff, StaysBetweenZeroAndTheMaximum) {
  v1::RetryPolicy immediate;
  immediate.mutable_initial_backoff();
  for (const int32_t attempt : {35, 64, 1100, std::numeric_limits<int32_t>::max()}) {
    EXPECT_EQ(Backoff({}, attempt, 0), absl::Hours(1));
    EXPECT_EQ(Backoff(immediate, attempt, 0), absl::ZeroDuration());
  }
}

TEST(Cancelling, ACancelledExecutionIsNotRetriedAfterACrash) {
  Simulation sim;
  const ExecutionId id =
      sim.Submit(CommandTask("A", {.millis = 5000, .failures = 3, .ignores_stop = true}));
  sim.Cancel(id);

  sim.Restart();
  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("A"));
  EXPECT_EQ(sim.Get(id).state(), v1::Execution::STATE_CANCELLED);
}

TEST(Cancelling, AnAttemptThatSucceedsAnywayCounts) {
  Simulation sim;
  const ExecutionId id = sim.Submit(CommandTask("A", {.ignores_stop = true}));

  sim.Cancel(id);
  sim.RunUntilIdle();

  EXPECT_EQ(sim.Get(id).state(), v1::Execution::STATE_SUCCEEDED);
}

TEST(Dependencies, OneThatHasEndedDecidesAtOnce) {
  Simulation sim;
  const ExecutionId succeeded = sim.Submit(CommandTask("succeeded"));
  const ExecutionId cancelled = sim.Submit(HandlerTask("cancelled"));
  sim.Cancel(cancelled);
  sim.RunUntilIdle();

  sim.Submit(After(succeeded, CommandTask("runs")), "elsewhere");
  const ExecutionId doomed = sim.Submit(After(cancelled, CommandTask("doomed")));

  EXPECT_THAT(sim.started(), ElementsAre("succeeded", "runs"));
  EXPECT_EQ(sim.Get(doomed).cancel_cause(), v1::Execution::CANCEL_CAUSE_DEPENDENCY);
}

// Recursion would need more than the 8 MiB of a thread's stack.
TEST(Dependencies, ALongChainIsCancelledInAFewCommits) {
  constexpr ExecutionId kLinks = 30'000;
  Simulation sim({.loops = 1});
  sim.Submit(HandlerTask("head"));
  sim.Crash();
  Batch chain;
  for (ExecutionId id = 2; id <= kLinks; ++id) {
    chain.changes.push_back({.id = id,
                             .created = std::make_unique<NewExecution>(
                                 NewExecution{.queue = "default", .lane = "x", .after = {id - 1}}),
                             .due_time = sim.clock().Now()});
  }
  Batch* const batch = &chain;
  ASSERT_TRUE(sim.store().Commit({&batch, 1}).ok());
  sim.Start();
  sim.RunFor(absl::ZeroDuration());
  const int64_t commits = sim.store().commits;

  sim.Cancel(1);

  EXPECT_EQ(sim.Get(kLinks).cancel_cause(), v1::Execution::CANCEL_CAUSE_DEPENDENCY);
  EXPECT_LE(sim.store().commits, commits + 3);
}

TEST(Dependencies, OneThatIsGoneAfterARestartHasNotSucceeded) {
  Simulation sim;
  v1::Task task = CommandTask("dependant");
  task.add_after(sim.Submit(HandlerTask("never ran")));
  const ExecutionId dependant = sim.Submit(task);
  sim.Crash();
  Batch loss{.expiry = {.ids = {task.after(0)}}};
  Batch* const batch = &loss;
  ASSERT_TRUE(sim.store().Commit({&batch, 1}).ok());

  sim.Start();
  sim.RunUntilIdle();

  EXPECT_EQ(sim.Get(dependant).cancel_cause(), v1::Execution::CANCEL_CAUSE_DEPENDENCY);
}

TEST(FailingStore, RefusesNewWorkAndSavesAnOutcomeLaterWithoutARerun) {
  for (const auto fault : {FaultyStore::Fault::kLosesCommit, FaultyStore::Fault::kLosesAnswer}) {
    Simulation sim;
    const ExecutionId id = sim.Submit(CommandTask("A"));
    sim.store().fault = fault;
    v1::SubmitBatchRequest request;
    *request.add_tasks() = CommandTask("refused");
    EXPECT_TRUE(absl::IsUnavailable(sim.Call(SubmitBatch, request).status()));
    sim.RunFor(absl::Seconds(1));
    EXPECT_FALSE(sim.engine().gate().is_serving());

    sim.store().fault = FaultyStore::Fault::kNone;
    sim.RunUntilIdle();

    EXPECT_TRUE(sim.engine().gate().is_serving());
    EXPECT_EQ(sim.Get(id).state(), v1::Execution::STATE_SUCCEEDED);
    EXPECT_THAT(sim.started(), ElementsAre("A"));
    EXPECT_EQ(sim.Executions().size(), 1);
  }
}

TEST(Leases, AWorkerKeepsItsAttemptThroughARestartOnlyWithinItsGrace) {
  for (const int away : {4, 6}) {
    Simulation sim;
    v1::Hello hello;
    hello.set_instance_id("one");
    *hello.mutable_reconnect_grace() = ToProto(absl::Seconds(5));
    SimulatedWorker worker(sim, hello);
    worker.Connect();
    const ExecutionId id = sim.Submit(HandlerTask("A", {.millis = 1000, .output_size = 100}));

    sim.Restart(absl::Minutes(1));
    sim.RunFor(absl::Seconds(away));
    worker.Connect();
    sim.RunUntilIdle();

    EXPECT_EQ(sim.Get(id).attempts(0).outcome(),
              away < 5 ? v1::Attempt::OUTCOME_SUCCEEDED : v1::Attempt::OUTCOME_INTERRUPTED);
    EXPECT_EQ(sim.Get(id).output_size(), away < 5 ? 100 : 50);
    EXPECT_EQ(worker.holding(), 0);
  }
}

TEST(Leases, AnAttemptThatNeverArrivedLeavesAllOfMaxAttempts) {
  Simulation sim;
  v1::Hello hello;
  hello.set_instance_id("one");
  hello.set_claims_are_complete(true);
  *hello.mutable_reconnect_grace() = ToProto(absl::Minutes(1));
  SimulatedWorker worker(sim, hello);
  worker.Connect();
  sim.RunFor(absl::ZeroDuration());
  v1::SubmitBatchRequest request;
  *request.add_tasks() = HandlerTask("A", {.failures = 5});
  request.mutable_tasks(0)->mutable_retry()->set_max_attempts(2);
  SubmitBatch(sim.engine(), sim.admin(), request, [](const auto&) {});
  while (sim.Executions().empty()) sim.Step();

  sim.Restart();
  worker.Connect();
  sim.RunUntilIdle();

  const v1::Execution execution = sim.Executions().front();
  EXPECT_EQ(execution.attempts(0).outcome(), v1::Attempt::OUTCOME_INTERRUPTED);
  EXPECT_EQ(execution.attempts_size(), 3);
}

TEST(Leases, AWorkerThatClosesItsSideIsGoneButOneWhoseStreamBreaksIsAwaited) {
  for (const bool cleanly : {true, false}) {
    Simulation sim;
    v1::Hello hello;
    hello.set_instance_id("one");
    *hello.mutable_reconnect_grace() = ToProto(absl::Minutes(1));
    SimulatedWorker worker(sim, hello);
    worker.Connect();
    const ExecutionId id = sim.Submit(HandlerTask("A"));

    worker.HangUp(cleanly);
    sim.RunFor(absl::Seconds(2));

    EXPECT_EQ(sim.Get(id).state(),
              cleanly ? v1::Execution::STATE_FAILED : v1::Execution::STATE_RUNNING);
  }
}

TEST(Retention, TheCapTakesWhatEndedFirstNotWhatWasCreatedFirst) {
  Simulation sim({.limits = {.max_finished = 2}});
  sim.Submit(CommandTask("long", {.millis = 60'000}));
  sim.Submit(CommandTask("first"));
  sim.Submit(CommandTask("second", {.millis = 20}));

  sim.RunUntilIdle();

  EXPECT_THAT(sim.Executions(), ElementsAre(Property(&v1::Execution::name, "long"),
                                            Property(&v1::Execution::name, "second")));
}

TEST(Retention, NoTimerIsLeftOnceAllHasExpired) {
  Simulation sim;
  sim.Submit(CommandTask("A"));

  sim.RunFor(absl::Hours(24 * 7 - 1));
  EXPECT_EQ(sim.Executions().size(), 1);
  sim.RunFor(absl::Hours(2));

  EXPECT_THAT(sim.Executions(), IsEmpty());
  EXPECT_EQ(sim.engine().control_loop().stats().pending_timers, 0);
}

}  // namespace
}  // namespace taskloop::server
