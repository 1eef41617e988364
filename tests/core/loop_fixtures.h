#pragma once

#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "taskloop/core/event_loop.h"
#include "taskloop/core/manual_loop.h"

#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())

namespace taskloop {

using absl::Milliseconds;
using absl::Seconds;
using absl::StatusCode;
using absl::ZeroDuration;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A loop on a fake clock, and a record of what ran on it.
class ManualLoopTest : public testing::Test {
 protected:
  LoopTask Note(std::string event) {
    return [this, event = std::move(event)] { events.push_back(event); };
  }
  absl::Duration Elapsed() const { return absl::FromChrono(clock.Now() - TimePoint()); }

  void RunFor(absl::Duration duration) {
    manual.RunUntilIdle();
    clock.Advance(duration);
    manual.RunUntilIdle();
  }

  // Runs `task` on the loop, in one round.
  void InRound(LoopTask task) {
    EXPECT_OK(loop.Execute(std::move(task)));
    manual.RunRound();
  }

  std::vector<std::string> events;
  ManualClock clock;
  ManualLoop manual{clock};
  EventLoop& loop = manual.loop();
};

// A loop with a real thread, once with epoll and once without.
class ThreadedLoopTest : public testing::TestWithParam<EventLoop::Io> {
 protected:
  EventLoop loop{{.name = "threaded", .io = GetParam()}};
};

#define FOR_BOTH_KINDS_OF_LOOP(suite)                                                             \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(EventLoop::Io::kEpoll, EventLoop::Io::kNone), \
                           [](const auto& kind) { return kind.index == 0 ? "Epoll" : "NoIo"; })

}  // namespace taskloop
