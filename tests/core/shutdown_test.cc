#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <thread>

#include "taskloop/core/unique_fd.h"
#include "tests/core/captured_log.h"
#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

class Shutdown : public ManualLoopTest {
 protected:
  // Posts a task that takes 1 ms and posts itself again, until it is refused.
  void KeepBusy() {
    loop.Execute([this] {
          clock.Advance(Milliseconds(1));
          KeepBusy();
        })
        .IgnoreError();
  }
};

using ThreadedShutdown = ThreadedLoopTest;
FOR_BOTH_KINDS_OF_LOOP(ThreadedShutdown);

int OpenEpollDescriptors() {
  int count = 0;
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(fd) == "anon_inode:[eventpoll]") ++count;
  }
  return count;
}

TEST_F(Shutdown, EndsAfterTwoQuietSeconds) {
  const Future<void> terminated = loop.ShutdownGracefully();
  loop.ShutdownGracefully(ZeroDuration(), ZeroDuration());  // The first call stands.

  RunFor(Milliseconds(1999));
  EXPECT_FALSE(terminated.IsDone());
  RunFor(Milliseconds(1));

  EXPECT_TRUE(terminated.IsDone());
  EXPECT_OK(terminated.Wait());
}

TEST_F(Shutdown, EachTaskRunsAtOnceAndRestartsTheQuietPeriod) {
  const Future<void> terminated = loop.ShutdownGracefully();
  RunFor(Milliseconds(1500));

  InRound(Note("late"));
  EXPECT_THAT(events, ElementsAre("late"));
  EXPECT_EQ(manual.NextDeadline(), TimePoint(std::chrono::milliseconds(3500)));
  RunFor(Milliseconds(1999));
  EXPECT_FALSE(terminated.IsDone());
  RunFor(Milliseconds(1));

  EXPECT_TRUE(terminated.IsDone());
}

TEST_F(Shutdown, CancelsTimers) {
  const Timer due = loop.Schedule(ZeroDuration(), Note("due"));
  const Timer periodic = loop.ScheduleAtFixedRate(Seconds(1), Seconds(1), Note("periodic"));
  loop.ShutdownGracefully();
  manual.RunRound();
  const Timer late = loop.Schedule(ZeroDuration(), Note("late"));

  for (const Timer& timer : {due, periodic, late}) {
    ASSERT_TRUE(timer.future().IsDone());
    EXPECT_EQ(timer.future().Wait().code(), StatusCode::kCancelled);
  }
  RunFor(Seconds(5));
  EXPECT_THAT(events, IsEmpty());
}

TEST_F(Shutdown, HooksRunOnceInOrderWhenTheQueueDrains) {
  const CapturedLog log;
  EXPECT_OK(loop.AddShutdownHook([&] {
    loop.AssertInEventLoop();
    events.emplace_back("first hook");
    EXPECT_OK(loop.AddShutdownHook(Note("added hook")));
    EXPECT_OK(loop.Execute(Note("added task")));
    throw std::runtime_error("in hook");
  }));
  EXPECT_OK(loop.AddShutdownHook(Note("second hook")));
  RunFor(Seconds(1));
  EXPECT_OK(loop.Execute(Note("task")));

  const Future<void> terminated = loop.ShutdownGracefully();
  manual.RunUntilIdle();

  EXPECT_THAT(events, ElementsAre("task", "first hook", "second hook", "added hook", "added task"));
  EXPECT_FALSE(terminated.IsDone());
  RunFor(Seconds(2));
  EXPECT_EQ(events.size(), 5);
}

TEST_F(Shutdown, TheTimeoutBindsABusyLoopAndHooksStillRun) {
  absl::Duration hook_time;
  EXPECT_OK(loop.AddShutdownHook([&] {
    hook_time = Elapsed();
    EXPECT_OK(loop.Execute([&] { EXPECT_OK(loop.ExecuteAfterRound(Note("flushed"))); }));
  }));
  KeepBusy();

  const Future<void> terminated = loop.ShutdownGracefully();
  manual.RunUntilIdle();

  EXPECT_TRUE(terminated.IsDone());
  EXPECT_GE(hook_time, Seconds(15));
  EXPECT_LE(hook_time, Seconds(15) + Milliseconds(64));
  EXPECT_THAT(events, ElementsAre("flushed"));
}

TEST_F(Shutdown, ClosesEpollAndRefusesEverythingAfterwards) {
  const int epolls = OpenEpollDescriptors();
  const UniqueFd fd(eventfd(0, EFD_CLOEXEC));
  const auto token = std::make_shared<int>();
  loop.Register(fd.get(), EPOLLIN, [token](uint32_t /*ready*/) {});
  EXPECT_EQ(OpenEpollDescriptors(), epolls + 1);

  loop.ShutdownGracefully(ZeroDuration());
  manual.RunUntilIdle();

  EXPECT_EQ(OpenEpollDescriptors(), epolls);
  EXPECT_EQ(token.use_count(), 1);
  const absl::Status refused = absl::UnavailableError("loop has shut down");
  EXPECT_EQ(loop.Execute([] {}), refused);
  EXPECT_EQ(loop.RunInLoop([] {}), refused);
  EXPECT_EQ(loop.ExecuteAfterRound([] {}), refused);
  EXPECT_EQ(loop.AddShutdownHook([] {}), refused);
  EXPECT_EQ(loop.Submit([] {}).Wait(), refused);
  EXPECT_EQ(loop.Register(fd.get(), EPOLLIN, [](uint32_t /*ready*/) {}).Wait(), refused);
}

TEST_P(ThreadedShutdown, WakesAtTheEndOfTheQuietPeriod) {
  const TimePoint start = loop.Now();
  EXPECT_OK(loop.ShutdownGracefully(Milliseconds(5), absl::InfiniteDuration()).Wait());
  EXPECT_GE(loop.Now() - start, std::chrono::milliseconds(5));
}

TEST_P(ThreadedShutdown, RunsExactlyTheTasksThatItAccepted) {
  for (int trial = 0; trial < 30; ++trial) {
    std::atomic<int> accepted = 0;
    int ran = 0;
    EventLoop racing({.io = GetParam()});
    std::vector<std::jthread> producers;
    for (const auto post :
         {&EventLoop::Execute, &EventLoop::Execute, &EventLoop::ExecuteAfterRound}) {
      producers.emplace_back([&, post] {
        for (int i = 0; i < 2000 && (racing.*post)([&] { ++ran; }).ok(); ++i) ++accepted;
      });
    }
    while (accepted < trial * 10) std::this_thread::yield();

    EXPECT_OK(racing.ShutdownGracefully(ZeroDuration(), ZeroDuration()).Wait());
    producers.clear();

    ASSERT_EQ(ran, accepted);
  }
}

TEST_P(ThreadedShutdown, TheDestructorRunsWhatIsQueued) {
  int ran = 0;
  {
    EventLoop brief({.io = GetParam()});
    for (int i = 0; i < 1000; ++i) EXPECT_OK(brief.Execute([&] { ++ran; }));
  }
  EXPECT_EQ(ran, 1000);
}

}  // namespace
}  // namespace taskloop
