#include <unistd.h>

#include <fstream>
#include <future>
#include <thread>

#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

class ExpectTask : public ThreadedLoopTest {
 protected:
  bool IsAsleep() const {
    std::ifstream stat("/proc/self/task/" + std::to_string(thread_) + "/stat");
    std::string id, name, state;
    stat >> id >> name >> state;
    return state == "S";
  }

  // The test's time limit ends these if the loop never does so.
  void AwaitSleep() const {
    while (!IsAsleep()) std::this_thread::yield();
  }
  void AwaitPolling() const {
    for (int rounds = 0; rounds < 10; ++rounds) {
      const absl::Duration before = loop.stats().busy_time;
      while (loop.stats().busy_time == before) std::this_thread::yield();
    }
  }

 private:
  const pid_t thread_ = *loop.Submit([] { return gettid(); }).Wait();
};
FOR_BOTH_KINDS_OF_LOOP(ExpectTask);

TEST_P(ExpectTask, KeepsTheLoopAwakeUntilATaskComes) {
  AwaitSleep();
  loop.ExpectTask(absl::Hours(1));
  AwaitPolling();

  EXPECT_OK(loop.Submit([] {}).Wait());
  AwaitSleep();
}

TEST_P(ExpectTask, GivesUpAfterItsTime) {
  std::promise<void> expecting;
  loop.Schedule(ZeroDuration(), [&] {
    loop.ExpectTask(Milliseconds(5));
    expecting.set_value();
  });
  expecting.get_future().wait();

  AwaitSleep();
  EXPECT_EQ(loop.stats().tasks_run, 1);
}

TEST_P(ExpectTask, HoldsUpNeitherTimersNorAShutdown) {
  std::promise<void> fired;
  loop.ExpectTask(absl::InfiniteDuration());
  loop.Schedule(Milliseconds(1), [&] { fired.set_value(); });
  fired.get_future().wait();

  EXPECT_OK(loop.ShutdownGracefully(ZeroDuration()).Wait());
}

}  // namespace
}  // namespace taskloop
