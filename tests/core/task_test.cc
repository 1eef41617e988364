#include <unistd.h>

#include <array>
#include <fstream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "tests/core/captured_log.h"
#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

using Tasks = ManualLoopTest;
using ThreadedTasks = ThreadedLoopTest;
FOR_BOTH_KINDS_OF_LOOP(ThreadedTasks);

// The value of the line that starts with `key` in a file of /proc/self/task/THREAD.
std::string ThreadFact(pid_t thread, const std::string& file, const std::string& key) {
  std::ifstream lines("/proc/self/task/" + std::to_string(thread) + "/" + file);
  for (std::string word; lines >> word;) {
    if (word == key && lines >> word) return word;
  }
  ADD_FAILURE() << "no " << key << " in " << file;
  return "";
}

void WaitUntilAsleep(pid_t thread) {
  while (ThreadFact(thread, "status", "State:") != "S") std::this_thread::yield();
}

TEST_F(Tasks, ExecuteQueuesEvenOnTheLoop) {
  InRound([&] {
    EXPECT_OK(loop.Execute(Note("queued")));
    events.emplace_back("caller");
  });
  EXPECT_THAT(events, ElementsAre("caller", "queued"));
}

TEST_F(Tasks, RunInLoopQueuesOnlyFromOutside) {
  EXPECT_OK(loop.RunInLoop(Note("outside")));
  EXPECT_THAT(events, IsEmpty());
  InRound([&] {
    EXPECT_OK(loop.RunInLoop(Note("inside")));
    events.emplace_back("caller");
  });
  EXPECT_THAT(events, ElementsAre("outside", "inside", "caller"));
}

TEST_F(Tasks, MayBeMoveOnlyOrLargeAndAreDestroyedAfterTheyRun) {
  const auto total = std::make_shared<int>(0);
  std::array<int, 100> large;
  large.fill(1);
  EXPECT_OK(loop.Execute([total, owned = std::make_unique<int>(7)] { *total += *owned; }));
  EXPECT_OK(loop.Execute([total, large] { *total += std::reduce(large.begin(), large.end()); }));
  EXPECT_OK(loop.Execute(LoopTask()));

  manual.RunRound();

  EXPECT_EQ(*total, 107);
  EXPECT_EQ(total.use_count(), 1);
}

TEST_F(Tasks, OneThatThrowsIsLoggedAndTheLoopGoesOn) {
  const CapturedLog log;
  EXPECT_OK(loop.Execute([] { throw std::runtime_error("queued"); }));
  EXPECT_OK(loop.Execute([&] { EXPECT_OK(loop.RunInLoop([] { throw 7; })); }));
  EXPECT_OK(loop.ExecuteAfterRound([] { throw std::runtime_error("tail"); }));
  EXPECT_OK(loop.ExecuteAfterRound(Note("survived")));

  manual.RunRound();

  EXPECT_THAT(events, ElementsAre("survived"));
  EXPECT_THAT(log.text(), testing::AllOf(HasSubstr("loop: a task threw: queued"),
                                         HasSubstr("not a std::exception"), HasSubstr("tail")));
}

TEST_P(ThreadedTasks, SubmitGivesTheResultOrTheException) {
  EXPECT_EQ(loop.Submit([] { return 42; }).Wait().value(), 42);
  EXPECT_EQ(*loop.Submit([] { return std::make_unique<int>(7); }).Wait().value(), 7);
  EXPECT_EQ(loop.Submit([] { return absl::StatusOr<int>(1); }).Wait().value(), 1);
  EXPECT_EQ(loop.Submit([] { return absl::NotFoundError("x"); }).Wait(), absl::NotFoundError("x"));
  EXPECT_EQ(loop.Submit([] { throw std::runtime_error("boom"); }).Wait(),
            absl::UnknownError("a task threw: boom"));
  EXPECT_OK(loop.Submit([] {}).Wait());
}

TEST(QueueLimit, RejectsTasksUntilThereIsRoom) {
  ManualClock clock;
  ManualLoop manual(clock, {.name = "small", .max_pending_tasks = 2});
  int ran = 0;
  const auto count = [&] { ++ran; };
  EXPECT_OK(manual.loop().Execute(count));
  EXPECT_OK(manual.loop().Execute(count));

  EXPECT_EQ(manual.loop().Execute(count),
            absl::ResourceExhaustedError("small is full: its limit is 2 tasks"));
  EXPECT_EQ(manual.loop().Submit(count).Wait().code(), StatusCode::kResourceExhausted);
  manual.RunRound();
  EXPECT_EQ(ran, 2);

  EXPECT_OK(manual.loop().Execute(count));
}

TEST_P(ThreadedTasks, EachKindOfWorkWakesASleepingLoop) {
  const pid_t thread = loop.Submit(gettid).Wait().value();
  WaitUntilAsleep(thread);
  EXPECT_OK(loop.Submit([] {}).Wait());

  WaitUntilAsleep(thread);
  Promise<void> tail;
  EXPECT_OK(loop.ExecuteAfterRound([&] { tail.Complete(absl::OkStatus()); }));
  EXPECT_OK(tail.future().Wait());

  loop.Schedule(absl::Hours(1), [] {});
  WaitUntilAsleep(thread);
  EXPECT_OK(loop.Schedule(Milliseconds(1), [] {}).future().Wait());

  WaitUntilAsleep(thread);
  EXPECT_OK(loop.ShutdownGracefully(ZeroDuration()).Wait());
  EXPECT_EQ(loop.stats().tasks_run, 3) << "a wake-up is not a task";
}

// Each post lands while the loop is on its way to sleep. A lost wake-up hangs the test.
TEST_P(ThreadedTasks, NoWakeUpIsLost) {
  constexpr int kPosts = 3000;
  for (int i = 0; i < kPosts; ++i) {
    Promise<void> ran;
    const Future<void> done = ran.future();
    auto task = [ran = std::move(ran)]() mutable { ran.Complete(absl::OkStatus()); };
    if (i % 3 == 0) {
      EXPECT_OK(loop.Execute(std::move(task)));
    } else if (i % 3 == 1) {
      EXPECT_OK(loop.ExecuteAfterRound(std::move(task)));
    } else {
      loop.Schedule(absl::Microseconds(i % 20), std::move(task));
    }
    EXPECT_OK(done.Wait());
  }
}

TEST_P(ThreadedTasks, AnIdleLoopStaysAsleep) {
  const pid_t thread = loop.Submit(gettid).Wait().value();
  EXPECT_OK(loop.Schedule(Milliseconds(1), [] {}).future().Wait());
  loop.Schedule(absl::InfiniteDuration(), [] {});
  const auto switches = [&] {
    WaitUntilAsleep(thread);
    return ThreadFact(thread, "status", "voluntary_ctxt_switches:");
  };

  // It may still be settling. One that polls or spins never gets through a window.
  bool undisturbed = false;
  for (int window = 0; window < 100 && !undisturbed; ++window) {
    const std::string before = switches();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    undisturbed = switches() == before;
  }
  EXPECT_TRUE(undisturbed);
}

TEST_P(ThreadedTasks, RunOneAtATimeInTheOrderOfEachProducer) {
  constexpr int kTasks = 5000;
  std::array<int, 6> next = {};
  std::vector<std::jthread> producers;
  producers.reserve(next.size());
  for (int& expected : next) {
    producers.emplace_back([&] {
      for (int i = 0; i < kTasks; ++i) {
        EXPECT_OK(loop.Execute([&expected, i] { EXPECT_EQ(expected++, i); }));
      }
    });
  }
  producers.clear();

  EXPECT_OK(loop.Submit([] {}).Wait());
  EXPECT_THAT(next, testing::Each(kTasks));
}

}  // namespace
}  // namespace taskloop
