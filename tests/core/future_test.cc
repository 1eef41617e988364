#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <stdexcept>
#include <thread>

#include "tests/core/captured_log.h"
#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

class Listeners : public ManualLoopTest {
 protected:
  auto Listener(std::string name) {
    return [this, name = std::move(name)](const absl::Status& /*outcome*/) {
      events.push_back(name + (loop.InEventLoop() ? " on the loop" : " on the caller"));
    };
  }
};

// Promises that each complete the next. It measures how deep their listeners nest.
struct PromiseChain {
  explicit PromiseChain(const std::function<Promise<void>()>& make) {
    std::generate_n(std::back_inserter(promises), 10'000, make);
    for (size_t i = 1; i < promises.size(); ++i) {
      promises[i - 1].future().AddListener([this, i](const absl::Status& outcome) {
        deepest = std::max(deepest, ++depth);
        promises[i].Complete(outcome);
        --depth;
      });
    }
  }

  std::vector<Promise<void>> promises;
  int depth = 0;
  int deepest = 0;
};

TEST(Promise, CompletesOnce) {
  Promise<int> promise;
  std::atomic<int> winners = 0;
  std::atomic<int> winner = 0;
  std::vector<std::jthread> threads;
  for (int i = 1; i <= 4; ++i) {
    threads.emplace_back([&, i] {
      if (!promise.Complete(i)) return;
      ++winners;
      winner = i;
    });
  }
  const int value = promise.future().Wait().value();
  threads.clear();

  EXPECT_EQ(winners, 1);
  EXPECT_EQ(value, winner);
  EXPECT_FALSE(promise.Complete(absl::InternalError("late")));
  EXPECT_EQ(promise.future().Wait().value(), value);
}

TEST(Promise, ThatIsDroppedFailsItsFuture) {
  const Future<int> destroyed = Promise<int>().future();
  Promise<void> promise;
  const Future<void> replaced = promise.future();
  promise = Promise<void>();

  EXPECT_EQ(destroyed.Wait().status().code(), StatusCode::kAborted);
  EXPECT_EQ(replaced.Wait().code(), StatusCode::kAborted);
}

TEST(Promise, WaitingOnItsOwnLoopIsAnError) {
  EventLoop loop;
  Promise<void> promise(loop);
  const auto wait = [&] { return promise.future().Wait(); };
  EXPECT_EQ(loop.Submit(wait).Wait().code(), StatusCode::kFailedPrecondition);

  promise.Complete(absl::OkStatus());

  EXPECT_OK(loop.Submit(wait).Wait());
}

TEST_F(Listeners, RunOnceEachInOrderOnTheLoop) {
  const CapturedLog log;
  Promise<void> promise(loop);
  const Future<void> future = promise.future();
  future.AddListener([&](const absl::Status& outcome) {
    future.AddListener(Listener("nested"));
    throw std::runtime_error(outcome.ToString());
  });
  future.AddListener(Listener("before"));
  promise.Complete(absl::NotFoundError("the outcome"));
  future.AddListener(Listener("after"));
  EXPECT_THAT(events, IsEmpty());

  manual.RunUntilIdle();

  EXPECT_THAT(events, ElementsAre("before on the loop", "after on the loop", "nested on the loop"));
  EXPECT_THAT(log.text(), HasSubstr("the outcome"));
}

TEST_F(Listeners, NestOnlySoDeep) {
  PromiseChain on_loop([&] { return Promise<void>(loop); });
  PromiseChain without_loop([] { return Promise<void>(); });

  for (PromiseChain* chain : {&on_loop, &without_loop}) {
    chain->promises.front().Complete(absl::OkStatus());
    manual.RunUntilIdle();
    EXPECT_TRUE(chain->promises.back().future().IsDone());
    EXPECT_LT(chain->deepest, 10);
  }
}

TEST_F(Listeners, StayOnTheLoopUntilItHasTerminated) {
  Promise<void> while_closing(loop);
  Promise<void> afterwards(loop);
  while_closing.future().AddListener(Listener("closing"));
  afterwards.future().AddListener(Listener("afterwards"));
  const auto complete_elsewhere = [&] {
    EXPECT_EQ(loop.state(), EventLoop::State::kShutDown);
    std::thread([&] { while_closing.Complete(absl::OkStatus()); }).join();
  };
  EXPECT_OK(loop.AddShutdownHook([&] { EXPECT_OK(loop.Execute(complete_elsewhere)); }));

  loop.ShutdownGracefully(ZeroDuration(), ZeroDuration());
  manual.RunUntilIdle();
  afterwards.Complete(absl::OkStatus());

  EXPECT_THAT(events, ElementsAre("closing on the loop", "afterwards on the caller"));
}

TEST(QueueLimit, DoesNotApplyToListeners) {
  ManualClock clock;
  ManualLoop manual(clock, {.max_pending_tasks = 1});
  EXPECT_OK(manual.loop().Execute([] {}));
  Promise<int> promise(manual.loop());
  int heard = 0;
  promise.future().AddListener([&](const absl::StatusOr<int>& value) { heard = *value; });

  promise.Complete(7);
  EXPECT_EQ(heard, 0);
  manual.RunRound();

  EXPECT_EQ(heard, 7);
}

}  // namespace
}  // namespace taskloop
