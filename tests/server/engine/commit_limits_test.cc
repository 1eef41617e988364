// No producer can make a commit large, and a small commit does not wait for large ones.

#include <gmock/gmock.h>

#include "common/proto_time.h"
#include "tests/server/engine/one_loop.h"
#include "tests/server/engine/simulated_worker.h"

namespace taskloop::server {
namespace {

using testing::ElementsAre;

class CommitterTest : public testing::Test, public OneLoop {
 protected:
  static constexpr size_t kLarge = 8 * 1024 * 1024;

  void Commit(const std::string& name, size_t bytes, Action then = [] {}) {
    Batch& batch = batches_.emplace_back();
    batch.queues.push_back({.name = name});
    committer.Commit(batch, bytes, [then = std::move(then)](const auto&) mutable { then(); });
  }

  void SetUp() override {
    store.on_commit = [this](std::span<Batch* const> batches) {
      std::string& names = commits_.emplace_back();
      for (const Batch* batch : batches) names += batch->queues.at(0).name;
    };
  }

  std::deque<Batch> batches_;
  std::vector<std::string> commits_;
};

TEST_F(CommitterTest, SmallBatchesGoFirstAndAlone) {
  Do([&] {
    for (const char* name : {"A", "b", "C", "d"}) Commit(name, *name < 'a' ? kLarge : 100);
  });

  EXPECT_THAT(commits_, ElementsAre("bd", "A", "C"));
}

TEST_F(CommitterTest, ALargeBatchIsPassedOverOnlyOnce) {
  Do([&] {
    Commit("A", kLarge);
    Commit("b", 100, [&] { Commit("c", 100, [&] { Commit("d", 100); }); });
  });

  EXPECT_THAT(commits_, ElementsAre("b", "Ac", "d"));
}

TEST_F(CommitterTest, TheLimitIsLowWhileMoreThanOneQueueIsActive) {
  const auto limit_after = [&](const void* queue) {
    committer.NoteActive(queue);
    Do([&] { Commit("a", 100); });
    return committer.limit();
  };
  const size_t alone = limit_after(&batches_);

  EXPECT_EQ(limit_after(&batches_), alone);
  EXPECT_LT(limit_after(&commits_), alone / 10);
  Pass(absl::Seconds(1));
  EXPECT_EQ(limit_after(&commits_), alone);
}

// Keeps the limit low, and watches for the commit with the most changes.
class CommitLimitTest : public testing::Test {
 protected:
  static constexpr int kMany = 4000;

  void SubmitMany(const v1::Task& task) {
    v1::SubmitBatchRequest request;
    for (int i = 0; i < kMany; ++i) *request.add_tasks() = task;
    ASSERT_TRUE(sim_.Call(SubmitBatch, request).ok());
    sim_.store().on_commit = [this](std::span<Batch* const> batches) {
      for (const Batch* batch : batches) most_ = std::max(most_, batch->changes.size());
    };
  }

  void KeepCompany() { sim_.Submit(CommandTask("company"), "other"); }

  int64_t CountIn(State state) {
    v1::ExecutionFilter filter;
    filter.set_queue("default");
    filter.add_states(state);
    return std::ssize(sim_.Executions(filter));
  }

  Simulation sim_;
  size_t most_ = 0;
};

TEST_F(CommitLimitTest, ManyThatComeDueAtOnceTakeSeveralCommits) {
  v1::Task task = HandlerTask("late");
  *task.mutable_delay() = ToProto(absl::Milliseconds(100));
  SubmitMany(task);
  KeepCompany();

  sim_.RunFor(absl::Seconds(1));

  EXPECT_LT(most_, kMany / 2);
  EXPECT_EQ(sim_.Get(kMany).waiting_for(), v1::Execution::WAIT_REASON_NO_WORKER);
}

TEST_F(CommitLimitTest, TheDependantsOfOneEndTakeSeveralCommits) {
  v1::Task task = HandlerTask("dependant");
  task.add_after(sim_.Submit(HandlerTask("first")));
  SubmitMany(task);
  KeepCompany();

  sim_.Cancel(task.after(0));

  EXPECT_LT(most_, kMany / 2);
  EXPECT_EQ(CountIn(v1::Execution::STATE_CANCELLED), kMany + 1);
}

TEST_F(CommitLimitTest, ABacklogStartsInSeveralCommitsEvenWithoutCompany) {
  SubmitMany(HandlerTask("job", {.millis = 100}));
  v1::Hello hello;
  hello.set_slots(kMany);
  SimulatedWorker worker(sim_, hello);

  worker.Connect();
  sim_.RunFor(absl::Milliseconds(50));

  EXPECT_LT(most_, kMany / 2);
  EXPECT_EQ(worker.holding(), kMany);
}

TEST_F(CommitLimitTest, AWorkersReportsWaitWhileTheStoreFailsAndAreThenAllSaved) {
  v1::Task task = HandlerTask("job", {.millis = 100});
  *task.mutable_timeout() = ToProto(absl::Milliseconds(400));  // It passes while they wait.
  SubmitMany(task);
  KeepCompany();
  v1::Hello hello;
  hello.set_slots(kMany);
  SimulatedWorker worker(sim_, hello);
  worker.Connect();
  sim_.RunFor(absl::Milliseconds(50));
  worker.SetStalled(true);
  sim_.RunFor(absl::Milliseconds(100));

  sim_.store().fault = FaultyStore::Fault::kLosesCommit;
  worker.SetStalled(false);
  sim_.RunFor(absl::Milliseconds(300));
  sim_.store().fault = FaultyStore::Fault::kNone;
  sim_.RunFor(absl::Milliseconds(300));

  EXPECT_LT(most_, kMany / 2);
  EXPECT_EQ(CountIn(v1::Execution::STATE_SUCCEEDED), kMany);
}

}  // namespace
}  // namespace taskloop::server
