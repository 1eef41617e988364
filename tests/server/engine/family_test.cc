// Workflows and handlers that wait, one behaviour at a time.

#include <gmock/gmock.h>

#include "tests/server/engine/parents.h"

namespace taskloop::server {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class FamilyTest : public testing::Test {
 protected:
  FamilyTest() { RunPrograms(sim_, worker_); }

  v1::Execution RunToEnd(const v1::Task& task) {
    const ExecutionId id = sim_.Submit(task);
    sim_.RunUntilIdle();
    return sim_.Get(id);
  }

  std::vector<v1::Execution> ChildrenOf(ExecutionId id) {
    v1::ExecutionFilter filter;
    filter.set_parent_id(id);
    return sim_.Executions(filter);
  }

  absl::StatusOr<v1::SignalResponse> Send(ExecutionId id, const std::string& name,
                                          size_t bytes = 1) {
    v1::SignalRequest request;
    request.set_id(id);
    request.set_name(name);
    request.mutable_value()->resize(bytes);
    return sim_.Call(Signal, request);
  }

  absl::StatusOr<v1::RetryResponse> RetryOne(ExecutionId id) {
    v1::RetryRequest request;
    request.add_ids(id);
    return sim_.Call(Retry, request);
  }

  // first ─▶ second ─▶ third, and `clean` after the second, whatever became of it.
  static v1::Task Pipeline(const Script& second) {
    v1::Task task;
    AddStep(task, "first", StepTask("first"));
    AddStep(task, "second", StepTask("second", second), {"first"});
    AddStep(task, "third", StepTask("third"), {"second"});
    AddStep(task, "clean", StepTask("clean", {.millis = 5000}), {"second"})
        .set_when(v1::WHEN_ALWAYS);
    return task;
  }

  Simulation sim_;
  SimulatedWorker worker_{sim_, {}};
};

TEST_F(FamilyTest, ProductsArePassedOnAndLinesFanOut) {
  sim_.Configure("default", [](v1::QueueConfig& config) { config.set_concurrency(1); });
  v1::Task task;
  task.set_group("acme");
  AddStep(task, "list", HandlerTask("c"));
  AddStep(task, "each", StepTask("each", {.output_size = 1})).set_for_each("list");
  AddStep(task, "join", StepTask("join")).add_input_from("each");
  const v1::Execution workflow = RunToEnd(task);

  EXPECT_EQ(workflow.state(), v1::Execution::STATE_SUCCEEDED);
  EXPECT_THAT(workflow.steps(1).execution_ids(), ElementsAre(3, 4, 5));
  EXPECT_EQ(sim_.Get(3).task().command().env().at("TASKLOOP_ITEM"), "a");
  EXPECT_EQ(sim_.Get(6).task().command().input(), "3\n4\n5\n");
  EXPECT_EQ(sim_.Get(6).group(), "acme");
}

TEST_F(FamilyTest, AFailureSkipsWhatNeedsItAndARetryResumesThere) {
  const v1::Execution failed = RunToEnd(Pipeline({.failures = 1}));
  EXPECT_EQ(failed.message(), "step second failed");
  EXPECT_TRUE(failed.steps(2).skipped());
  EXPECT_TRUE(absl::IsFailedPrecondition(RetryOne(3).status()));

  const ExecutionId successor = RetryOne(failed.id())->ids(0);
  sim_.RunUntilIdle();
  EXPECT_THAT(sim_.started(), ElementsAre("first", "second", "clean", "second", "clean"));
  EXPECT_THAT(sim_.Get(successor).steps(0).execution_ids(), ElementsAre(2));
}

TEST_F(FamilyTest, ACancelLetsWhatAlwaysRunsFinishUnlessItIsRepeated) {
  const ExecutionId id = sim_.Submit(Pipeline({.millis = 60'000}));
  sim_.RunFor(absl::Seconds(1));
  sim_.Cancel(id);
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(sim_.Get(id).blocked_by(), ElementsAre(4));
  sim_.Cancel(id);
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(sim_.Get(id).state(), v1::Execution::STATE_CANCELLED);
  EXPECT_EQ(sim_.Get(4).cancel_cause(), v1::Execution::CANCEL_CAUSE_PARENT);
}

TEST_F(FamilyTest, ATimeoutIsRememberedThroughARestart) {
  v1::Task task = Pipeline({.millis = 60'000});
  *task.mutable_timeout() = ToProto(absl::Seconds(1));
  const ExecutionId id = sim_.Submit(task);
  sim_.RunFor(absl::Seconds(2));
  sim_.Restart();
  sim_.RunUntilIdle();
  EXPECT_EQ(sim_.Get(id).message(), "timed out after 1s");
  EXPECT_EQ(sim_.Get(id).attempts_size(), 1);
}

TEST_F(FamilyTest, AShutdownDoesNotWaitForAWorkflow) {
  v1::Task task;
  AddStep(task, "wait", HandlerTask("s"));
  const ExecutionId id = sim_.Submit(task);
  sim_.RunFor(absl::Seconds(1));
  sim_.engine().shutdown().Request({.timeout = absl::Hours(1)}, nullptr);
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(sim_.shut_down(), absl::OkStatus());
  EXPECT_EQ(sim_.Executions()[id - 1].state(), v1::Execution::STATE_RUNNING);
}

TEST_F(FamilyTest, AWatchWithChildrenEndsWithTheParent) {
  v1::WatchRequest request;
  request.set_execution_id(sim_.Submit(Pipeline({.output_size = 4})));
  request.set_with_children(true);
  const auto sink = sim_.NewSink();
  WatchExecution(sim_.engine(), sim_.admin(), request, sink);
  sim_.RunUntilIdle();

  std::vector<ExecutionId> ends;
  std::string output;
  for (const v1::Event& event : sink->messages) {
    if (IsFinal(event.execution().state())) ends.push_back(event.execution().id());
    output += event.output().data();
  }
  EXPECT_THAT(ends, ElementsAre(2, 3, 4, 5, 1));
  EXPECT_EQ(output, "3.1@");
  EXPECT_EQ(sink->status, absl::OkStatus());
}

TEST_F(FamilyTest, ASuspendedHandlerKeepsItsKeyAndUsesNoAttempt) {
  v1::Task task = HandlerTask("czks");
  task.set_key("user");
  *task.mutable_expire_after() = ToProto(absl::Minutes(1));
  const v1::Execution waiting = RunToEnd(task);
  EXPECT_EQ(waiting.waiting_for(), v1::Execution::WAIT_REASON_SUSPENDED);
  EXPECT_EQ(waiting.message(), "the signal go");
  EXPECT_THAT(waiting.checkpoints(), ElementsAre("c0", "z1"));
  task.clear_expire_after();
  EXPECT_EQ(RunToEnd(task).waiting_for(), v1::Execution::WAIT_REASON_KEY_BUSY);

  sim_.Restart();
  worker_.Connect();
  v1::Assignment last;
  worker_.on_assignment = [&](AttemptId id, const v1::Assignment& given) {
    if (id.execution == waiting.id()) last = given;
  };
  EXPECT_FALSE(Send(waiting.id(), "go")->duplicate());
  EXPECT_TRUE(Send(waiting.id(), "go")->duplicate());
  sim_.RunUntilIdle();
  EXPECT_EQ(last.children().at("k2a").result(), kThreeLines);
  EXPECT_EQ(last.children().at("k2b").result(), "3.1@0");
  EXPECT_EQ(sim_.Get(waiting.id()).state(), v1::Execution::STATE_SUCCEEDED);
  EXPECT_TRUE(absl::IsFailedPrecondition(Send(waiting.id(), "go").status()));
}

TEST_F(FamilyTest, AHandlerThatEndsCancelsItsChildrenFirst) {
  const v1::Execution parent = RunToEnd(HandlerTask("f"));
  EXPECT_EQ(parent.result(), kThreeLines);
  EXPECT_EQ(ChildrenOf(parent.id()).at(0).cancel_cause(), v1::Execution::CANCEL_CAUSE_PARENT);
}

TEST_F(FamilyTest, ASuccessorKeepsCheckpointsAndChildrenThatSucceeded) {
  const ExecutionId id = RunToEnd(HandlerTask("cks")).id();
  sim_.Cancel(id);
  const ExecutionId successor = RetryOne(id)->ids(0);
  sim_.RunUntilIdle();
  EXPECT_EQ(sim_.Get(successor).message(), "the signal go");
  EXPECT_THAT(ChildrenOf(successor), IsEmpty());

  v1::DeleteExecutionsRequest request;
  request.add_ids(id);
  EXPECT_EQ(sim_.Call(DeleteExecutions, request)->count(), 1);
  sim_.Cancel(successor);
  request.set_ids(0, successor);
  EXPECT_EQ(sim_.Call(DeleteExecutions, request)->count(), 3);
}

TEST_F(FamilyTest, DepthAndSignalsHaveLimits) {
  const ExecutionId id = RunToEnd(HandlerTask("r")).id();
  EXPECT_EQ(sim_.engine().last_id(), id + 16);
  EXPECT_THAT(sim_.Get(id + 16).message(), HasSubstr("more than 16 deep"));

  const ExecutionId waiting = RunToEnd(HandlerTask("s")).id();
  EXPECT_TRUE(Send(waiting, "large", 1'500'000).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(Send(waiting, "go", 1'000'000).status()));
}

TEST(FamilyLimits, AHandlerThatMultipliesIsStoppedAlsoAfterARestart) {
  Simulation sim({.limits = {.max_queued = 10, .room_for_children = 20}});
  SimulatedWorker worker(sim, {});
  RunPrograms(sim, worker);
  const ExecutionId root = sim.Submit(HandlerTask("R"));

  v1::ExecutionFilter unfinished;
  unfinished.add_states(v1::Execution::STATE_QUEUED);
  unfinished.add_states(v1::Execution::STATE_RUNNING);
  size_t most = 0;
  for (int step = 0; step < 100; ++step) {
    if (step == 5) {
      sim.Restart();
      worker.Connect();
    }
    sim.RunFor(absl::Milliseconds(10));
    most = std::max(most, sim.Executions(unfinished).size());
  }
  sim.Cancel(root);
  sim.RunUntilIdle();

  EXPECT_THAT(most, testing::AnyOf(30, 31));  // A handler's children start all or none.
  EXPECT_THAT(sim.Executions(), testing::Contains(testing::Property(&v1::Execution::message,
                                                                    HasSubstr("(--max-queued)"))));
  EXPECT_THAT(sim.Executions(unfinished), IsEmpty());
}

TEST(FamilyLimits, AStepThatFindsNoRoomFailsAndARetryGoesOn) {
  Simulation sim({.limits = {.max_queued = 1, .room_for_children = 2}});
  v1::Task task;
  for (const char* name : {"a", "b", "c"}) AddStep(task, name, StepTask(name));
  v1::RetryRequest retry;
  retry.add_ids(sim.Submit(task));
  sim.RunUntilIdle();
  EXPECT_EQ(sim.Get(retry.ids(0)).message(),
            "step c failed: 3 executions are unfinished, which is 2 past the limit (--max-queued)");

  const ExecutionId successor = sim.Call(Retry, retry)->ids(0);
  sim.RunUntilIdle();

  EXPECT_EQ(sim.Get(successor).state(), v1::Execution::STATE_SUCCEEDED);
  EXPECT_THAT(sim.started(), ElementsAre("a", "b", "c"));
}

TEST(FamilyLimits, AStepThatCleansUpNeedsNoRoom) {
  Simulation sim({.limits = {.max_queued = 1, .room_for_children = 0}});
  v1::Task task;
  AddStep(task, "work", StepTask("work"));
  AddStep(task, "tell", StepTask("tell"), {"work"}).set_when(v1::WHEN_FAILED);
  AddStep(task, "tidy", StepTask("tidy"), {"tell"}).set_when(v1::WHEN_ALWAYS);
  sim.Submit(task);
  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("tell", "tidy"));
}

TEST(FamilyLimits, PastTwiceTheQueuesAStepMustUseItsParents) {
  Simulation sim;
  sim.Submit(CommandTask("makes the queue"));
  sim.engine().gate().quota().Adjust(0, 2 * Quota::kMaxQueues - 1);
  v1::Task task;
  AddStep(task, "here", StepTask("here"));
  AddStep(task, "there", StepTask("there")).set_queue("other");
  const ExecutionId id = sim.Submit(task);
  sim.RunUntilIdle();

  EXPECT_THAT(sim.started(), ElementsAre("makes the queue", "here"));
  EXPECT_THAT(sim.Get(id).message(), HasSubstr("there failed: there are 20000 queues"));
}

TEST(FamilyRetention, ChildrenCountWithTheirParentAndGoWithIt) {
  Simulation sim({.limits = {.max_finished = 7}});
  v1::Task task;
  for (const char* name : {"a", "b"}) AddStep(task, name, StepTask(name));
  for (int i = 0; i < 3; ++i) {
    sim.Submit(task);
    sim.RunUntilIdle();
  }
  const std::vector<v1::Execution> kept = sim.Executions();
  ASSERT_EQ(kept.size(), 6);
  EXPECT_EQ(kept.front().id(), 4);
}

}  // namespace
}  // namespace taskloop::server
