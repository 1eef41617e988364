#include "core/task_queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace taskloop::internal {
namespace {

using Pushed = TaskQueue::Pushed;

// As a loop does it.
Pushed PushTo(TaskQueue& queue, LoopTask task, size_t limit = TaskQueue::kNoLimit) {
  const SlotClaim claim = limit == TaskQueue::kNoLimit ? queue.TryClaimShared() : SlotClaim();
  if (!claim) return queue.Push(task, limit);
  claim.Fill(std::move(task));
  return Pushed::kYes;
}

void PushOwn(TaskQueue& queue, auto task) { queue.ClaimOwn(sizeof(task)).Fill(std::move(task)); }

// Runs `produce(number)` on more threads than there are cores, and consumes until they end.
template <typename F>
void ProduceAndConsume(TaskQueue& queue, F produce) {
  const int count = static_cast<int>(std::min(std::thread::hardware_concurrency(), 16U)) * 2 + 4;
  std::atomic<int> producing = count;
  std::vector<std::jthread> producers;
  producers.reserve(count);
  for (int number = 0; number < count; ++number) {
    producers.emplace_back([&, number] {
      produce(number);
      --producing;
    });
  }
  while (producing > 0) {
    if (queue.Run(queue.size()) == 0) std::this_thread::yield();
  }
  while (queue.size() > 0) queue.RunQueued();
}

constexpr int kPushes = 10'000;

TEST(TaskQueue, HasTheOrderOfAMutexAndAVector) {
  TaskQueue queue;
  std::mutex mutex;
  std::vector<int> model;
  std::vector<int> ran;

  ProduceAndConsume(queue, [&](int producer) {
    for (int id = producer * kPushes; id < (producer + 1) * kPushes; ++id) {
      const std::lock_guard lock(mutex);
      model.push_back(id);
      PushTo(queue, [&ran, id] { ran.push_back(id); });
    }
  });

  EXPECT_EQ(ran, model);
}

TEST(TaskQueue, BothLanesMakeOneOrder) {
  TaskQueue queue;
  std::mutex mutex;
  std::vector<int> model;
  std::vector<int> ran;
  const auto push_own = [&](int id) {
    const std::lock_guard lock(mutex);
    model.push_back(id);
    PushOwn(queue, [&ran, id] { ran.push_back(id); });
  };

  ProduceAndConsume(queue, [&](int producer) {
    for (int id = producer * kPushes; id < (producer + 1) * kPushes; ++id) {
      const std::lock_guard lock(mutex);
      model.push_back(id);
      PushTo(queue, [&, id] {
        ran.push_back(id);
        for (int i = 0; i < id % 3; ++i) push_own(-2 * id - i);
      });
    }
  });

  EXPECT_EQ(ran, model);
}

TEST(TaskQueue, OwnTasksOfEverySizeKeepTheirBytes) {
  TaskQueue queue;
  std::mt19937 random(1);
  static std::string ran;
  std::string model;
  const auto push = [&]<size_t Size>(std::array<char, Size> bytes) {
    for (char& byte : bytes) model += byte = static_cast<char>(random());
    PushOwn(queue, [bytes] { ran.append(bytes.data(), Size); });
  };

  ran.clear();
  for (int i = 0; i < 30'000; ++i) {
    if (random() % 2 == 0) push(std::array<char, 1>());
    if (random() % 2 == 0) push(std::array<char, 17>());
    if (random() % 2 == 0) push(std::array<char, LoopTask::kInlineBytes>());
    if (random() % 2000 == 0) queue.Run(random() % (queue.size() + 1));
  }
  queue.RunQueued();

  EXPECT_TRUE(ran == model);
}

// Here the pushes overlap, so the model knows only which had ended before another began.
TEST(TaskQueue, ATaskRunsAfterAllThatWereAcceptedBeforeIt) {
  TaskQueue queue;
  std::mutex mutex;
  std::vector<int> model;
  std::atomic<size_t> model_size = 0;
  std::vector<std::pair<int, size_t>> ran;  // The task, and the model's size before its push.

  ProduceAndConsume(queue, [&](int producer) {
    for (int id = producer * kPushes; id < (producer + 1) * kPushes; ++id) {
      PushTo(queue, [&ran, id, earlier = model_size.load()] { ran.emplace_back(id, earlier); });
      const std::lock_guard lock(mutex);
      model.push_back(id);
      model_size = model.size();
    }
  });

  ASSERT_EQ(ran.size(), model.size());
  std::vector<bool> has_run(model.size());
  size_t finished_prefix = 0;
  for (const auto& [id, earlier] : ran) {
    ASSERT_GE(finished_prefix, earlier) << "task " << id << " overtook another";
    ASSERT_FALSE(has_run[id]) << "task " << id << " ran twice";
    has_run[id] = true;
    while (finished_prefix < model.size() && has_run[model[finished_prefix]]) ++finished_prefix;
  }
}

TEST(TaskQueue, RunsExactlyWhatItAcceptedBeforeClosing) {
  TaskQueue queue;
  std::atomic<int> accepted = 0;
  int ran = 0;
  const auto task = [&] {
    if (++ran == kPushes) queue.Close();
  };

  ProduceAndConsume(queue, [&](int /*producer*/) {
    while (PushTo(queue, task) != Pushed::kClosed) ++accepted;
  });

  EXPECT_EQ(ran, accepted);
}

TEST(TaskQueue, NeverPassesItsLimit) {
  constexpr size_t kLimit = 300;
  TaskQueue queue;
  size_t longest = 0;

  ProduceAndConsume(queue, [&](int /*producer*/) {
    const auto measure = [&] { longest = std::max(longest, queue.size()); };
    for (int i = 0; i < 1000; ++i) {
      while (PushTo(queue, measure, kLimit) == Pushed::kFull) std::this_thread::yield();
    }
  });

  EXPECT_LE(longest, kLimit);
}

TEST(TaskQueue, OnlyTheFirstTaskWakesASleepingConsumer) {
  TaskQueue queue;
  EXPECT_EQ(PushTo(queue, [] {}), Pushed::kYes);
  EXPECT_FALSE(queue.TrySleep());
  queue.RunQueued();

  EXPECT_TRUE(queue.TrySleep());
  EXPECT_EQ(PushTo(queue, [] {}), Pushed::kYesWakeConsumer);
  EXPECT_EQ(PushTo(queue, [] {}), Pushed::kYes);
  EXPECT_FALSE(queue.ClearAsleep());
}

TEST(TaskQueue, DestroysWhatIsLeft) {
  const auto token = std::make_shared<int>();
  {
    TaskQueue queue;
    for (int i = 0; i < 3000; ++i) {
      PushTo(queue, [token] { FAIL(); });
      PushOwn(queue, [token] { FAIL(); });
    }
  }
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
}  // namespace taskloop::internal
