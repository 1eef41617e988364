#include "server/runners/system_wall_clock.h"

#include <sys/timerfd.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "taskloop/core/manual_loop.h"

namespace taskloop::server {
namespace {

// The loop's own clock stands still, so only the wall clock can make the alarm ring.
class WallAlarm : public testing::Test {
 protected:
  ~WallAlarm() override {
    InRound([&] { alarm = nullptr; });
  }

  void InRound(LoopTask task) {
    manual.loop().Execute(std::move(task)).IgnoreError();
    manual.RunRound();
  }
  void AwaitRing() {
    for (const size_t before = rings.size(); rings.size() == before; std::this_thread::yield()) {
      manual.RunRound();
    }
  }

  SystemWallClock wall;
  ManualClock frozen;
  ManualLoop manual{frozen};
  std::vector<absl::Time> rings;
  std::unique_ptr<Alarm> alarm = wall.NewAlarm(manual.loop(), [&] { rings.push_back(wall.Now()); });
};

TEST_F(WallAlarm, RingsOnceAtItsLatestSetting) {
  const absl::Time due = wall.Now() + absl::Milliseconds(20);
  InRound([&] {
    alarm->Set(absl::InfinitePast());
    alarm->Set(due);
  });

  AwaitRing();
  manual.RunRound();

  EXPECT_THAT(rings, testing::ElementsAre(testing::Ge(due)));
}

TEST_F(WallAlarm, RingsSoonForAPastTimeUnlessItIsTurnedOff) {
  InRound([&] {
    alarm->Set(absl::UnixEpoch());
    EXPECT_TRUE(rings.empty());
  });
  AwaitRing();

  InRound([&] {
    alarm->Set(absl::UnixEpoch());
    alarm->Set(absl::InfiniteFuture());
  });
  manual.RunRound();

  EXPECT_EQ(rings.size(), 1);
}

// A test cannot step the clock: there is one for the whole machine, in every namespace. But the
// kernel moves exactly this kind of timer with each step, and it shows which kind it was given.
TEST_F(WallAlarm, IsAnAbsoluteTimerOnTheClockThatSteps) {
  InRound([&] { alarm->Set(wall.Now() + absl::Hours(1)); });

  std::ostringstream descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fdinfo")) {
    if (const std::ifstream info(entry.path()); info) descriptors << info.rdbuf();
  }

  EXPECT_THAT(descriptors.str(),
              testing::HasSubstr(absl::StrCat("clockid: ", CLOCK_REALTIME,
                                              "\nticks: 0\nsettime flags: 0", TFD_TIMER_ABSTIME)));
}

}  // namespace
}  // namespace taskloop::server
