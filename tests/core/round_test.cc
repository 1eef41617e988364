#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <functional>

#include "taskloop/core/unique_fd.h"
#include "tests/core/captured_log.h"
#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

class Round : public ManualLoopTest {
 protected:
  // From the next round on, `callback` runs in every I/O phase.
  void WatchReadyDescriptor(LoopTask callback) {
    loop.Register(ready_.get(), EPOLLIN,
                  [callback = std::move(callback)](uint32_t /*ready*/) mutable { callback(); });
    manual.RunRound();
  }

  // A task that counts itself and takes this long.
  auto Work(int& count, absl::Duration duration) {
    return [this, &count, duration] {
      ++count;
      clock.Advance(duration);
    };
  }

 private:
  UniqueFd ready_{eventfd(1, EFD_CLOEXEC)};
};

TEST_F(Round, RunsIoThenTimersThenTasksThenTailTasks) {
  WatchReadyDescriptor(Note("io"));
  EXPECT_OK(loop.ExecuteAfterRound(Note("tail")));
  EXPECT_OK(loop.Execute(Note("task")));
  loop.Schedule(ZeroDuration(), Note("timer"));

  manual.RunRound();

  EXPECT_THAT(events, ElementsAre("io", "timer", "task", "tail"));
}

TEST_F(Round, ChecksItsBudgetAfterEvery64Tasks) {
  int ran = 0;
  for (int i = 0; i < 200; ++i) EXPECT_OK(loop.Execute(Work(ran, absl::Microseconds(10))));

  manual.RunRound();
  EXPECT_EQ(ran, 128);
  manual.RunRound();
  EXPECT_EQ(ran, 200);
}

TEST_F(Round, NoKindOfWorkStarvesTheOthers) {
  int polls = 0;
  int timers = 0;
  int tasks = 0;
  WatchReadyDescriptor(Work(polls, Seconds(1)));
  loop.ScheduleAtFixedRate(ZeroDuration(), absl::Nanoseconds(1), Work(timers, Seconds(1)));
  std::function<void()> again = [&] {
    Work(tasks, Seconds(1))();
    EXPECT_OK(loop.Execute(again));
  };
  EXPECT_OK(loop.Execute(again));
  const CapturedLog stalls;

  for (int i = 0; i < 3; ++i) manual.RunRound();

  EXPECT_EQ(polls, 3);
  EXPECT_EQ(timers, 3 * 64);
  EXPECT_EQ(tasks, 3 * 64);
}

TEST_F(Round, TailTasksEndEvenAShortenedRound) {
  int ran = 0;
  int ran_before_tail = 0;
  for (int i = 0; i < 100; ++i) EXPECT_OK(loop.Execute(Work(ran, Milliseconds(1))));
  EXPECT_OK(loop.ExecuteAfterRound([&] { ran_before_tail = ran; }));

  manual.RunUntilIdle();

  EXPECT_EQ(ran_before_tail, 64);
}

TEST_F(Round, ATailTaskFromAnyEarlierPhaseRunsInTheSameRound) {
  const auto add_tail = [&](const char* name) {
    return [this, name] { EXPECT_OK(loop.ExecuteAfterRound(Note(name))); };
  };
  WatchReadyDescriptor(add_tail("from io"));
  loop.Schedule(ZeroDuration(), add_tail("from timer"));

  InRound(add_tail("from task"));

  EXPECT_THAT(events, ElementsAre("from io", "from timer", "from task"));
}

TEST_F(Round, ATailTaskFromATailTaskRunsOnceInTheNextRound) {
  EXPECT_OK(loop.ExecuteAfterRound([&] { EXPECT_OK(loop.ExecuteAfterRound(Note("second"))); }));

  manual.RunRound();
  EXPECT_THAT(events, IsEmpty());
  EXPECT_TRUE(manual.HasWork());
  manual.RunRound();
  manual.RunRound();

  EXPECT_THAT(events, ElementsAre("second"));
}

using ThreadedRound = ThreadedLoopTest;
FOR_BOTH_KINDS_OF_LOOP(ThreadedRound);

TEST_P(ThreadedRound, TheLoopDoesNotSleepOnATailTask) {
  Promise<void> ran;
  EXPECT_OK(loop.ExecuteAfterRound(
      [&] { EXPECT_OK(loop.ExecuteAfterRound([&] { ran.Complete(absl::OkStatus()); })); }));
  EXPECT_OK(ran.future().Wait());
}

TEST_F(Round, IsCounted) {
  int ran = 0;
  loop.Schedule(absl::Hours(1), [] {});
  InRound(Work(ran, Milliseconds(30)));
  clock.Advance(Seconds(5));
  InRound(Work(ran, Milliseconds(10)));
  EXPECT_OK(loop.Execute([] {}));

  const EventLoop::Stats stats = loop.stats();
  EXPECT_EQ(stats.tasks_run, 2);
  EXPECT_EQ(stats.pending_tasks, 1);
  EXPECT_EQ(stats.pending_timers, 1);
  EXPECT_EQ(stats.busy_time, Milliseconds(40));
  EXPECT_EQ(stats.longest_round, Milliseconds(30));
}

TEST_F(Round, IsLoggedIfItStalls) {
  const CapturedLog log;
  InRound([&] { clock.Advance(Milliseconds(499)); });
  EXPECT_EQ(log.text(), "");
  InRound([&] { clock.Advance(Seconds(2)); });
  EXPECT_THAT(log.text(), HasSubstr("loop stalled: one round took 2s"));
}

}  // namespace
}  // namespace taskloop
