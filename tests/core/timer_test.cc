#include <atomic>
#include <latch>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/timer_heap.h"
#include "tests/core/captured_log.h"
#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

class Timers : public ManualLoopTest {
 protected:
  // A task that notes when it starts, and takes this long.
  LoopTask Timed(absl::Duration duration) {
    return [this, duration] {
      events.push_back(absl::FormatDuration(Elapsed()));
      clock.Advance(duration);
    };
  }

  void RunToNextDeadline() {
    clock.AdvanceTo(manual.NextDeadline().value());
    manual.RunUntilIdle();
  }
};

using ThreadedTimers = ThreadedLoopTest;
FOR_BOTH_KINDS_OF_LOOP(ThreadedTimers);

TEST_F(Timers, FireOnTheNanosecond) {
  const Timer timer = loop.Schedule(absl::Nanoseconds(1500), Note("fired"));
  const Future<void> fired = timer.future();

  RunFor(absl::Nanoseconds(1499));
  EXPECT_THAT(events, IsEmpty());
  EXPECT_FALSE(fired.IsDone());
  RunFor(absl::Nanoseconds(1));

  EXPECT_THAT(events, ElementsAre("fired"));
  EXPECT_OK(fired.Wait());
  EXPECT_EQ(manual.NextDeadline(), std::nullopt);
}

TEST_P(ThreadedTimers, AreNeverEarly) {
  for (const int micros : {0, 1, 50, 300, 999, 1001, 2500}) {
    const TimePoint due = loop.Now() + std::chrono::microseconds(micros);
    const Timer timer =
        loop.Schedule(absl::Microseconds(micros), [&] { EXPECT_GE(loop.Now(), due); });
    EXPECT_OK(timer.future().Wait());
  }
}

TEST_F(Timers, WithEqualDeadlinesKeepTheirOrder) {
  loop.Schedule(Seconds(2), Note("a"));
  InRound([&] { loop.Schedule(Seconds(2), Note("b")); });
  loop.Schedule(Seconds(1), Note("sooner"));
  RunFor(Seconds(1));
  loop.Schedule(Seconds(1), Note("c"));

  RunFor(Seconds(1));

  EXPECT_THAT(events, ElementsAre("sooner", "a", "b", "c"));
}

TEST_F(Timers, ExtremeDelaysSaturate) {
  clock.Advance(Seconds(1));
  loop.Schedule(absl::InfiniteDuration(), Note("infinite"));
  loop.Schedule(absl::Hours(24) * 365 * 1000, Note("huge"));
  loop.Schedule(-absl::InfiniteDuration(), Note("past"));
  loop.ScheduleAtFixedRate(Seconds(1), absl::InfiniteDuration(), Note("once"));

  RunFor(absl::Hours(24) * 365 * 100);

  EXPECT_THAT(events, ElementsAre("past", "once"));
  EXPECT_EQ(manual.NextDeadline(), TimePoint::max());
}

TEST_F(Timers, FixedRateCountsFromTheLastDeadline) {
  loop.ScheduleAtFixedRate(Milliseconds(5), Milliseconds(10), Timed(Milliseconds(3)));
  for (int i = 0; i < 3; ++i) RunToNextDeadline();
  EXPECT_THAT(events, ElementsAre("5ms", "15ms", "25ms"));
}

TEST_F(Timers, FixedRateMakesUpMissedRunsOneAfterAnother) {
  loop.ScheduleAtFixedRate(Milliseconds(10), Milliseconds(10), Timed(Milliseconds(1)));
  RunFor(Milliseconds(35));
  RunToNextDeadline();
  EXPECT_THAT(events, ElementsAre("35ms", "36ms", "37ms", "40ms"));
}

TEST_F(Timers, FixedDelayCountsFromTheEndOfTheRun) {
  loop.ScheduleWithFixedDelay(Milliseconds(5), Milliseconds(10), Timed(Milliseconds(3)));
  RunFor(Milliseconds(100));
  RunToNextDeadline();
  EXPECT_THAT(events, ElementsAre("100ms", "113ms"));
}

TEST_F(Timers, APeriodicTaskThatThrowsStopsAndFailsItsFuture) {
  const CapturedLog log;
  int runs = 0;
  const Timer timer = loop.ScheduleAtFixedRate(Seconds(1), Seconds(1), [&] {
    if (++runs == 2) throw std::runtime_error("second");
  });

  RunFor(Seconds(10));

  EXPECT_EQ(runs, 2);
  EXPECT_EQ(timer.future().Wait(), absl::UnknownError("a task threw: second"));
  EXPECT_THAT(log.text(), HasSubstr("second"));
}

TEST_F(Timers, APeriodMustBePositive) {
  EXPECT_EQ(loop.ScheduleAtFixedRate(Seconds(1), ZeroDuration(), Note("rate")).future().Wait(),
            absl::InvalidArgumentError("the period is 0; it must be positive"));
  EXPECT_EQ(loop.ScheduleWithFixedDelay(Seconds(1), Seconds(-1), Note("delay")).future().Wait(),
            absl::InvalidArgumentError("the period is -1s; it must be positive"));
  EXPECT_EQ(loop.stats().pending_timers, 0);
}

TEST_F(Timers, CancelFreesTheTaskAtOnce) {
  const auto token = std::make_shared<int>();
  Timer timer = loop.Schedule(absl::Hours(1), [token] { FAIL(); });
  const Future<void> outcome = timer.future();

  EXPECT_TRUE(timer.Cancel());

  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(loop.stats().pending_timers, 0);
  EXPECT_EQ(outcome.Wait().code(), StatusCode::kCancelled);
  EXPECT_FALSE(timer.Cancel());
}

TEST_F(Timers, NoHandleOfACancelledOneReachesTheNext) {
  Timer timer = loop.Schedule(Seconds(1), Note("cancelled"));
  Timer earlier_copy = timer;
  EXPECT_TRUE(timer.Cancel());
  Timer later_copy = timer;

  for (Timer* handle : {&timer, &earlier_copy, &later_copy}) {
    loop.Schedule(Seconds(1), Note("next"));
    EXPECT_FALSE(handle->Cancel());
    EXPECT_EQ(handle->future().Wait(), absl::CancelledError());
    *handle = Timer();
  }

  RunFor(Seconds(1));
  EXPECT_THAT(events, ElementsAre("next", "next", "next"));
}

TEST_F(Timers, CancelStopsOneThatIsDueInTheSameRound) {
  Timer second;
  loop.Schedule(Seconds(1), [&] { EXPECT_TRUE(second.Cancel()); });
  second = loop.Schedule(Seconds(1), Note("second"));
  RunFor(Seconds(1));
  EXPECT_THAT(events, IsEmpty());
}

TEST_F(Timers, MayCancelThemselvesAndDropTheirHandles) {
  Timer once;
  Timer periodic;
  once = loop.Schedule(Seconds(1), [&, name = std::string(40, 'o')] {
    EXPECT_FALSE(once.Cancel());
    once = Timer();
    events.push_back(name.substr(0, 1));
  });
  periodic = loop.ScheduleAtFixedRate(Seconds(1), Seconds(1), [&, name = std::string(40, 'p')] {
    EXPECT_TRUE(periodic.Cancel());
    periodic = Timer();
    events.push_back(name.substr(0, 1));
  });

  RunFor(Seconds(10));

  EXPECT_THAT(events, ElementsAre("o", "p"));
  EXPECT_FALSE(once.Cancel());
  EXPECT_EQ(once.future().Wait().code(), StatusCode::kCancelled);
}

TEST_F(Timers, ATaskMayOwnItsHandle) {
  auto owner = std::make_shared<Timer>();
  Timer& timer = *owner;
  timer = loop.Schedule(Seconds(1), [owner] {});
  const std::weak_ptr<Timer> watched = std::exchange(owner, nullptr);

  EXPECT_TRUE(timer.Cancel());
  EXPECT_TRUE(watched.expired());
}

TEST(Timer, HandlesOutliveTheirLoop) {
  Timer fired;
  Timer pending;
  {
    EventLoop loop;
    fired = loop.Schedule(ZeroDuration(), [] {});
    pending = loop.Schedule(absl::Hours(1), [copy = fired] {});
    EXPECT_OK(fired.future().Wait());
  }
  const Timer copy = std::exchange(fired, Timer());

  EXPECT_OK(copy.future().Wait());
  EXPECT_FALSE(pending.Cancel());
  EXPECT_EQ(pending.future().Wait().code(), StatusCode::kCancelled);
}

TEST_P(ThreadedTimers, CancelDoesNotInterruptARun) {
  std::latch running(1);
  std::latch release(1);
  int finished = 0;
  Timer timer = loop.ScheduleAtFixedRate(ZeroDuration(), absl::Nanoseconds(1), [&] {
    running.count_down();
    release.wait();
    ++finished;
  });
  running.wait();

  EXPECT_TRUE(timer.Cancel());
  EXPECT_FALSE(timer.future().IsDone());
  release.count_down();

  EXPECT_EQ(timer.future().Wait().code(), StatusCode::kCancelled);
  EXPECT_EQ(finished, 1);
}

TEST_P(ThreadedTimers, EitherFireOrAreCancelled) {
  constexpr int kTimers = 5000;
  std::atomic<int> fired = 0;
  int cancelled = 0;
  Timer previous;
  for (int i = 0; i < kTimers; ++i) {
    Timer timer = loop.Schedule(absl::Nanoseconds(i), [&] { ++fired; });
    if (std::exchange(previous, timer).Cancel()) ++cancelled;
  }
  EXPECT_OK(previous.future().Wait());
  EXPECT_EQ(fired + cancelled, kTimers);
}

TEST_P(ThreadedTimers, ThreadsMayShareOneHandle) {
  std::vector<Timer> timers(5000);
  for (Timer& timer : timers) timer = loop.Schedule(absl::Hours(1), [] {});
  std::atomic<size_t> cancelled = 0;
  std::latch ready(2);
  const auto cancel_all = [&] {
    ready.arrive_and_wait();
    for (Timer& timer : timers) {
      const Future<void> outcome = Timer(timer).future();
      if (timer.Cancel()) ++cancelled;
      EXPECT_EQ(outcome.Wait().code(), StatusCode::kCancelled);
    }
  };

  std::jthread other(cancel_all);
  cancel_all();
  other.join();

  EXPECT_EQ(cancelled, timers.size());
}

TEST(TimerHeap, AgreesWithAMultimap) {
  using Node = internal::TimerHeap::Node;
  using Model = std::multimap<TimePoint, Node*>;
  std::mt19937 random(1);
  std::vector<Node> nodes(500);
  internal::TimerHeap heap;
  Model model;
  std::map<Node*, Model::iterator> places;

  for (int step = 0; step < 30'000; ++step) {
    Node* node = step % 5 == 4 && !heap.empty() ? heap.first() : &nodes[random() % nodes.size()];
    if (const auto place = places.extract(node)) {
      heap.Erase(node);
      model.erase(place.mapped());
    } else {
      const TimePoint deadline(std::chrono::nanoseconds(step / 50 + random() % 40));
      heap.Insert(node, deadline);
      places[node] = model.emplace(deadline, node);
    }
    ASSERT_EQ(heap.size(), model.size());
    if (!model.empty()) {
      ASSERT_EQ(heap.first(), model.begin()->second) << "at step " << step;
    }
  }
}

}  // namespace
}  // namespace taskloop
