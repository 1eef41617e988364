#include <deque>

#include <gmock/gmock.h>

#include "common/proto_time.h"
#include "server/engine/slots/workforce.h"
#include "tests/server/engine/one_loop.h"
#include "tests/server/engine/recording_sink.h"

namespace taskloop::server {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct ScriptedStream final : RecordingWorkerStream {
  using RecordingWorkerStream::RecordingWorkerStream;
  void Read(absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> reader) override {
    receive = std::move(reader);
  }

  absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> receive;
};

struct Job final : SlotListener {
  void OnOutput(v1::Output::Stream /*stream*/, std::string_view data) override { output += data; }
  void OnProgress(v1::Progress /*progress*/) override {}
  void OnEnd(RunResult ended) override {
    result = std::move(ended);
    slot.reset();
  }

  std::unique_ptr<Slot> slot;
  std::string output;
  std::optional<RunResult> result;
};

class WorkerTest : public testing::Test, public OneLoop {
 protected:
  static v1::Hello Hello(const std::string& name, int slots,
                         const std::vector<ExecutionId>& claims = {}) {
    v1::Hello hello;
    hello.set_name(name);
    hello.set_instance_id(name);
    hello.add_handlers("job");
    hello.set_slots(slots);
    *hello.mutable_reconnect_grace() = ToProto(absl::Minutes(1));
    for (const ExecutionId id : claims) Identify(id, *hello.add_claims());
    return hello;
  }

  static void Identify(ExecutionId id, v1::AttemptId& message) {
    message.set_execution_id(id);
    message.set_attempt(1);
  }

  static v1::Report& AddReport(v1::WorkRequest& request, ExecutionId id) {
    v1::Report& report = *request.add_reports();
    Identify(id, *report.mutable_id());
    return report;
  }

  void Connect(const v1::Hello& hello) {
    stream_ = std::make_shared<ScriptedStream>(connection_);
    v1::WorkRequest request;
    *request.mutable_hello() = hello;
    Do([&] { workforce_.WorkerFor(hello.instance_id()).Connect(stream_, request); });
  }

  // On the latest stream.
  void Send(std::optional<v1::WorkRequest> request) {
    Do([&] { std::exchange(stream_->receive, nullptr)(request); });
  }

  void Complete(ExecutionId id) {
    v1::WorkRequest request;
    AddReport(request, id).mutable_completion()->set_result("done");
    Send(request);
  }

  void Break() {
    stream_->Finish(absl::CancelledError());
    Send(std::nullopt);
  }

  // Its id counts from 1.
  Job& Assign() {
    Job& job = jobs_.emplace_back();
    Do([&] {
      job.slot = workforce_.TakeSlot("job", {std::ssize(jobs_), 1});
      job.slot->Begin(HandlerTask("A"), "", job);
    });
    return job;
  }

  const std::shared_ptr<int> connection_ = std::make_shared<int>();
  std::shared_ptr<ScriptedStream> stream_;
  std::deque<Job> jobs_;
  std::vector<std::string> freed_lanes_;
  Workforce workforce_{loop, journal,
                       [this](std::string_view lane) { freed_lanes_.emplace_back(lane); }};
};

TEST_F(WorkerTest, WorkersTakeTurnsUntilTheirSlotsAreFull) {
  Connect(Hello("a", 1));
  Connect(Hello("b", 2));

  EXPECT_EQ(Assign().slot->worker_name(), "a");
  EXPECT_EQ(Assign().slot->worker_name(), "b");
  EXPECT_EQ(Assign().slot->worker_name(), "b");
  EXPECT_FALSE(workforce_.HasFreeSlot("job"));
  EXPECT_FALSE(workforce_.Serves("other"));
}

TEST_F(WorkerTest, TheAssignmentsAndStopsOfOneRoundArriveWholeInAFewMessages) {
  constexpr int kMany = 1200;
  Connect(Hello("a", kMany));
  stream_->messages.clear();

  Do([&] {
    for (ExecutionId id = 1; id <= kMany; ++id) {
      Job& job = jobs_.emplace_back();
      job.slot = workforce_.TakeSlot("job", {id, 1});
      job.slot->Begin(HandlerTask(std::to_string(id)), id == 2 ? "traced" : "", job);
    }
    jobs_.back().slot->Stop(absl::Seconds(1), "cancelled");
  });

  ExecutionId id = 0;
  for (const v1::WorkResponse& message : stream_->messages) {
    EXPECT_EQ(message.acknowledged(), 1);
    for (const v1::Assignment& assignment : message.assignments()) {
      ASSERT_EQ(assignment.id().execution_id(), ++id);
      ASSERT_EQ(assignment.task().name(), std::to_string(id));
      ASSERT_EQ(assignment.traceparent(), id == 2 ? "traced" : "");
    }
  }
  EXPECT_EQ(id, kMany);
  ASSERT_EQ(stream_->messages.size(), 4);  // The first goes alone, since the worker was idle.
  EXPECT_EQ(stream_->messages.back().stops(0).id().execution_id(), kMany);
}

TEST_F(WorkerTest, ACompletionEndsTheAttemptAndAnnouncesItsSlot) {
  Connect(Hello("a", 1));
  const Job& job = Assign();
  freed_lanes_.clear();

  Complete(1);

  EXPECT_EQ(job.result->value, "done");
  EXPECT_THAT(freed_lanes_, ElementsAre("job"));
  EXPECT_EQ(stream_->messages.back().acknowledged(), 2);
}

TEST_F(WorkerTest, OutputThatIsSentAgainIsNotRepeated) {
  Connect(Hello("a", 1));
  const Job& job = Assign();

  for (const auto& [offset, data] : {std::pair(0, "abc"), std::pair(1, "bcde")}) {
    v1::WorkRequest request;
    v1::WorkerOutput& output = *AddReport(request, 1).mutable_output();
    output.set_offset(offset);
    output.set_data(data);
    Send(request);
  }

  EXPECT_EQ(job.output, "abcde");
}

TEST_F(WorkerTest, ANewStreamKeepsWhatItClaimsAndLosesTheRest) {
  Connect(Hello("a", 2));
  const Job& claimed = Assign();
  const Job& forgotten = Assign();
  Break();
  EXPECT_FALSE(workforce_.Serves("job"));

  Connect(Hello("a", 2, {1}));

  EXPECT_FALSE(claimed.result);
  EXPECT_EQ(forgotten.result->attempt.outcome(), v1::Attempt::OUTCOME_INTERRUPTED);
}

TEST_F(WorkerTest, AnAttemptThatIgnoresAStopEndsButKeepsItsSlotUntilTheWorkerIsDone) {
  Connect(Hello("a", 1));
  const Job& job = Assign();

  Do([&] { job.slot->Stop(absl::Seconds(1), "cancelled"); });
  Pass(absl::Seconds(1));

  EXPECT_TRUE(job.result);
  EXPECT_FALSE(workforce_.HasFreeSlot("job"));
  Complete(1);
  EXPECT_TRUE(workforce_.HasFreeSlot("job"));
}

TEST_F(WorkerTest, OneThatIsAwayIsForgottenOnceItsAttemptsAreOver) {
  Connect(Hello("a", 1));
  const Job& job = Assign();
  Break();

  Do([&] { job.slot->Stop(absl::ZeroDuration(), "cancelled"); });

  EXPECT_THAT(workforce_.workers(), IsEmpty());
}

TEST_F(WorkerTest, EveryStaleClaimTakesASlotThoughNotAllAreListed) {
  std::vector<ExecutionId> claims;
  for (ExecutionId id = 1; id <= 1500; ++id) claims.push_back(id);
  Connect(Hello("a", 1, claims));
  EXPECT_EQ(stream_->messages.back().stops_size(), 1500);

  v1::WorkRequest all_but_one;
  for (ExecutionId id = 1; id < 1500; ++id)
    AddReport(all_but_one, id).mutable_completion()->mutable_failure();
  Send(all_but_one);

  EXPECT_FALSE(workforce_.HasFreeSlot("job"));
  Complete(1500);
  EXPECT_TRUE(workforce_.HasFreeSlot("job"));
}

}  // namespace
}  // namespace taskloop::server
