#include <memory>
#include <optional>

#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

using Simulation = ManualLoopTest;

TEST(ManualClock, NeverGoesBack) {
  ManualClock clock;
  clock.Advance(Seconds(2));
  clock.Advance(Seconds(-1));
  clock.AdvanceTo(TimePoint(std::chrono::seconds(1)));
  EXPECT_EQ(clock.Now(), TimePoint(std::chrono::seconds(2)));
}

TEST_F(Simulation, LoopsThatShareAThreadKnowWhoseRoundItIs) {
  ManualLoop other(clock);
  EXPECT_FALSE(loop.InEventLoop());
  InRound([&] {
    EXPECT_TRUE(loop.InEventLoop());
    EXPECT_FALSE(other.loop().InEventLoop());
    EXPECT_OK(other.loop().RunInLoop(Note("other")));
  });
  EXPECT_FALSE(loop.InEventLoop());
  EXPECT_THAT(events, IsEmpty());

  other.RunUntilIdle();

  EXPECT_THAT(events, ElementsAre("other"));
}

TEST_F(Simulation, ATimerIsWorkOnlyWhenItIsDue) {
  loop.Schedule(Seconds(1), [] {});
  EXPECT_FALSE(manual.HasWork());
  clock.AdvanceTo(manual.NextDeadline().value());
  EXPECT_TRUE(manual.HasWork());
}

TEST_F(Simulation, ACrashDropsWhatIsPending) {
  const auto token = std::make_shared<int>();
  const auto never = [token] { FAIL() << "it ran"; };
  std::optional<ManualLoop> crashing(std::in_place, clock);
  EventLoop& doomed = crashing->loop();
  EXPECT_OK(doomed.Execute(never));
  EXPECT_OK(doomed.ExecuteAfterRound(never));
  EXPECT_OK(doomed.AddShutdownHook(never));
  Timer timer = doomed.Schedule(ZeroDuration(), never);
  const Future<void> submitted = doomed.Submit(never);
  submitted.AddListener([never, submitted](const absl::Status& /*outcome*/) { never(); });

  crashing.reset();

  EXPECT_EQ(token.use_count(), 2) << "only `token` and `never` should be left";
  EXPECT_EQ(submitted.Wait().code(), StatusCode::kAborted);
  EXPECT_FALSE(timer.Cancel());
  EXPECT_EQ(timer.future().Wait().code(), StatusCode::kCancelled);
}

}  // namespace
}  // namespace taskloop
