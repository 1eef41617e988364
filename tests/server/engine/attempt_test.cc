#include "server/engine/queues/attempt.h"

#include <gmock/gmock.h>

#include "common/proto_time.h"
#include "tests/server/engine/one_loop.h"

namespace taskloop::server {
namespace {

using ::testing::ElementsAre;

struct RecordingSlot final : Slot {
  void Begin(v1::Task&& /*task*/, const std::string& /*traceparent*/,
             SlotListener& /*listener*/) override {
    has_begun = true;
  }
  void Stop(absl::Duration grace, const std::string& /*reason*/) override {
    graces.push_back(grace);
  }
  void PauseOutput() override { is_paused = true; }
  void ResumeOutput() override { is_paused = false; }

  bool has_begun = false;
  bool is_paused = false;
  std::vector<absl::Duration> graces;
};

class AttemptTest : public testing::Test, public OneLoop, private Attempt::Listener {
 protected:
  // The attempt is launched by the commit of its start.
  void Start(const v1::Task& task, int32_t number = 1) {
    v1::Attempt summary;
    summary.set_number(number);
    auto slot = std::make_unique<RecordingSlot>();
    slot_ = slot.get();
    Attempt::Listener& listener = *this;
    attempt_.emplace(context_, listener, record_, v1::Attempt(summary), std::move(slot));
    committed = [this](Batch& batch) {
      for (const Change& change : batch.changes) attempt_->Launch(change);
    };
    Do([&] {
      Change& start = Create(++record_.id, task);
      start.state = v1::Execution::STATE_RUNNING;
      start.set_attempt(summary);
    });
  }

  void End(v1::Attempt::Outcome outcome, RunResult result = {}) {
    result.attempt.set_outcome(outcome);
    Do([&] { attempt_->OnEnd(result); });
  }

  Record record_;
  Attempt::Context context_{loop, clock, journal, std::mt19937_64(1)};
  std::optional<Attempt> attempt_;
  RecordingSlot* slot_ = nullptr;
  v1::Attempt ended_;
  std::optional<absl::Duration> retry_delay_;

 private:
  void OnProgress(AttemptId /*id*/, const v1::Progress& /*progress*/) override {}
  void OnCheckpoint(Record& /*record*/, v1::Checkpoint /*checkpoint*/) override {}
  void OnAttemptEnd(Record& /*record*/, Attempt::End&& end) override {
    ended_ = std::move(end.attempt);
    retry_delay_ = end.retry_delay;
  }
};

TEST_F(AttemptTest, ATimeoutStopsItAndIsItsOutcomeWhateverFollows) {
  v1::Task task = CommandTask("A");
  *task.mutable_timeout() = ToProto(absl::Seconds(2));
  Start(task);

  Pass(absl::Seconds(2));
  Do([&] { attempt_->Interrupt(); });
  End(v1::Attempt::OUTCOME_FAILED);

  EXPECT_THAT(slot_->graces, ElementsAre(absl::Seconds(10), absl::Seconds(5)));
  EXPECT_EQ(ended_.outcome(), v1::Attempt::OUTCOME_TIMED_OUT);
  EXPECT_EQ(ended_.message(), "timed out after 2s");
}

TEST_F(AttemptTest, OneThatIsCancelledBeforeItsStartIsSavedNeverBegins) {
  record_.cancel_cause = v1::Execution::CANCEL_CAUSE_REQUESTED;

  Start(CommandTask("A", {.failures = 2}));

  EXPECT_FALSE(slot_->has_begun);
  EXPECT_EQ(ended_.outcome(), v1::Attempt::OUTCOME_CANCELLED);
  EXPECT_EQ(retry_delay_, std::nullopt);
}

TEST_F(AttemptTest, AFailureIsRetriedUnlessItIsPermanentOrTheLast) {
  const v1::Task task = CommandTask("A", {.failures = 2});
  Start(task, 2);
  End(v1::Attempt::OUTCOME_FAILED, {.retry_after = absl::Minutes(1)});
  EXPECT_EQ(retry_delay_, absl::Minutes(1));

  Start(task, 2);
  End(v1::Attempt::OUTCOME_FAILED, {.permanent = true});
  EXPECT_EQ(retry_delay_, std::nullopt);

  Start(task, 3);
  End(v1::Attempt::OUTCOME_FAILED);
  EXPECT_EQ(retry_delay_, std::nullopt);
}

TEST_F(AttemptTest, OneThatNeverRanIsNotUsedUpEvenIfItsTimeRanOut) {
  v1::Task task = CommandTask("A");
  *task.mutable_timeout() = ToProto(absl::Seconds(2));
  Start(task);

  Pass(absl::Seconds(3));
  End(v1::Attempt::OUTCOME_INTERRUPTED, {.never_ran = true});

  EXPECT_EQ(ended_.outcome(), v1::Attempt::OUTCOME_INTERRUPTED);
  EXPECT_EQ(retry_delay_, absl::ZeroDuration());
}

TEST_F(AttemptTest, ADamagedTaskFailsToStart) {
  Start(v1::Task());

  EXPECT_FALSE(slot_->has_begun);
  EXPECT_EQ(ended_.outcome(), v1::Attempt::OUTCOME_START_FAILED);
}

TEST_F(AttemptTest, ItsOutputIsPausedWhileTheJournalIsFull) {
  Start(CommandTask("A"));

  Do([&] {
    attempt_->OnOutput(v1::Output::STREAM_STDOUT, std::string(8 << 20, 'x'));
    EXPECT_TRUE(slot_->is_paused);
  });

  EXPECT_FALSE(slot_->is_paused);
  EXPECT_EQ(store.GetExecution(record_.id, Detail::kSummary)->output_size(), 8 << 20);
}

}  // namespace
}  // namespace taskloop::server
