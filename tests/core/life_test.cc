#include <pthread.h>

#include <array>
#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

#include "taskloop/core/event_loop_group.h"
#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

using State = EventLoop::State;
using Life = ManualLoopTest;

// What each of eight threads is told when they all post at once.
std::array<absl::Status, 8> RaceToExecute(EventLoop& loop) {
  std::array<absl::Status, 8> statuses;
  std::latch ready(statuses.size());
  std::vector<std::jthread> threads;
  threads.reserve(statuses.size());
  for (absl::Status& status : statuses) {
    threads.emplace_back([&] {
      ready.arrive_and_wait();
      status = loop.Execute([] {});
    });
  }
  threads.clear();
  return statuses;
}

TEST_F(Life, StateMovesForwardOnly) {
  std::vector<State> states = {loop.state()};
  const auto note_state = [&] { states.push_back(loop.state()); };
  InRound(note_state);
  loop.ShutdownGracefully(ZeroDuration(), ZeroDuration());
  note_state();
  EXPECT_OK(loop.AddShutdownHook([&] { EXPECT_OK(loop.Execute(note_state)); }));
  manual.RunUntilIdle();
  note_state();
  loop.ShutdownGracefully();
  note_state();

  EXPECT_THAT(states, ElementsAre(State::kNotStarted, State::kStarted, State::kShuttingDown,
                                  State::kShutDown, State::kTerminated, State::kTerminated));
}

TEST(Start, TheFirstTaskStartsOneThread) {
  std::atomic<int> threads = 0;
  EventLoop loop({.name = "mine", .thread_factory = [&](const std::string& name, auto body) {
                    EXPECT_EQ(name, "mine");
                    ++threads;
                    return std::thread(std::move(body));
                  }});
  EXPECT_EQ(threads, 0);
  EXPECT_FALSE(loop.stats().started);

  EXPECT_THAT(RaceToExecute(loop), testing::Each(absl::OkStatus()));

  EXPECT_EQ(threads, 1);
  EXPECT_TRUE(loop.stats().started);
}

TEST(Start, EveryCallerLearnsOfAFailure) {
  const absl::Status failure = absl::ResourceExhaustedError("no more threads");
  EventLoop loop({.thread_factory = [&](const auto& /*name*/, const auto& /*body*/) {
    std::this_thread::yield();
    return absl::Status(failure);
  }});

  EXPECT_THAT(RaceToExecute(loop), testing::Each(failure));

  EXPECT_EQ(loop.state(), State::kTerminated);
  EXPECT_EQ(loop.Submit([] {}).Wait(), failure);
  EXPECT_EQ(loop.Schedule(Seconds(1), [] {}).future().Wait(), failure);
  EXPECT_EQ(loop.ShutdownGracefully().Wait(), failure);
}

TEST(Start, AFactoryThatThrowsIsAFailure) {
  EventLoop loop({.thread_factory = [](const auto& /*name*/, const auto& /*body*/) -> std::thread {
    throw std::runtime_error("no threads today");
  }});

  EXPECT_THAT(loop.Execute([] {}).ToString(), HasSubstr("no threads today"));
  EXPECT_EQ(loop.state(), State::kTerminated);
}

TEST(Start, ALoopThatIsNeverUsedMakesNoThread) {
  int threads = 0;
  {
    const EventLoop loop({.thread_factory = [&](const auto& /*name*/, auto body) {
      ++threads;
      return std::thread(std::move(body));
    }});
  }
  EXPECT_EQ(threads, 0);
}

TEST(Start, TheThreadHasTheLoopsName) {
  EventLoop loop({.name = "a-name-too-long-for-linux"});
  const auto name = loop.Submit([] {
    std::array<char, 16> buffer = {};
    pthread_getname_np(pthread_self(), buffer.data(), buffer.size());
    return std::string(buffer.data());
  });
  EXPECT_EQ(name.Wait().value(), "a-name-too-long");
}

TEST(InEventLoop, IsTrueOnlyOnTheLoopsOwnThread) {
  EventLoop loop;
  EventLoop other;
  EXPECT_FALSE(loop.InEventLoop());
  EXPECT_TRUE(loop.Submit([&] { return loop.InEventLoop(); }).Wait().value());
  EXPECT_FALSE(other.Submit([&] { return loop.InEventLoop(); }).Wait().value());
}

TEST(InEventLoopDeathTest, LoopOnlyMethodsAbortElsewhere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EventLoop loop({.name = "guarded"});
  EXPECT_DEATH(loop.AssertInEventLoop(), "guarded: a loop-only method");
  EXPECT_DEATH(loop.Modify(0, 0).IgnoreError(), "guarded: a loop-only method");
  EXPECT_DEATH(loop.Unregister(0), "guarded: a loop-only method");
}

TEST(Group, HandsOutItsLoopsInTurn) {
  EventLoopGroup group(3, {.name = "queue"});
  const std::vector<std::string> names = {group.Next().name(), group.Next().name(),
                                          group.Next().name(), group.Next().name()};
  EXPECT_THAT(names, ElementsAre("queue-0", "queue-1", "queue-2", "queue-0"));
  EXPECT_EQ(group.size(), 3);
}

TEST(Group, OfSizeZeroHasALoopForEachCore) {
  EXPECT_EQ(EventLoopGroup(0).size(), std::thread::hardware_concurrency());
}

TEST(Group, TerminatesWhenItsLastLoopHas) {
  std::latch release(1);
  EventLoopGroup group(3);
  EXPECT_OK(group[0].Execute([] {}));
  EXPECT_OK(group[1].Execute([&] { release.wait(); }));

  const Future<void> terminated = group.ShutdownGracefully(ZeroDuration(), Seconds(60));
  EXPECT_OK(group[0].ShutdownGracefully().Wait());
  EXPECT_EQ(group[1].state(), State::kShuttingDown);
  EXPECT_FALSE(terminated.IsDone());
  release.count_down();

  EXPECT_OK(terminated.Wait());
  for (size_t i = 0; i < group.size(); ++i) EXPECT_EQ(group[i].state(), State::kTerminated);
}

TEST(Group, AMemberCannotWaitForItsTermination) {
  EventLoopGroup group(2);
  const Future<void> waited =
      group[1].Submit([&] { return group.ShutdownGracefully(ZeroDuration()).Wait(); });
  EXPECT_EQ(waited.Wait().code(), StatusCode::kFailedPrecondition);
}

}  // namespace
}  // namespace taskloop
