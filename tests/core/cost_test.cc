#include <array>
#include <latch>
#include <memory>
#include <new>

#include "tests/core/loop_fixtures.h"

namespace {
thread_local size_t allocations = 0;
thread_local size_t wake_ups = 0;
}  // namespace

// The linker sends every `new` and every wake-up here first; see CMakeLists.txt. Unlike a replaced
// operator, that leaves the sanitizers' own in place.
void* RealNew(size_t size) asm("__real__Znwm");
void* RealAlignedNew(size_t size, std::align_val_t alignment) asm("__real__ZnwmSt11align_val_t");
void* CountedNew(size_t size) asm("__wrap__Znwm");
void* CountedAlignedNew(size_t size, std::align_val_t alignment) asm("__wrap__ZnwmSt11align_val_t");
int RealEventfdWrite(int fd, uint64_t value) asm("__real_eventfd_write");
int CountedEventfdWrite(int fd, uint64_t value) asm("__wrap_eventfd_write");

void* CountedNew(size_t size) {
  ++allocations;
  return RealNew(size);
}

void* CountedAlignedNew(size_t size, std::align_val_t alignment) {
  ++allocations;
  return RealAlignedNew(size, alignment);
}

int CountedEventfdWrite(int fd, uint64_t value) {
  ++wake_ups;
  return RealEventfdWrite(fd, value);
}

namespace taskloop {
namespace {

class Allocation : public ManualLoopTest {
 protected:
  size_t ToPostAndRun(int count, const auto& task) {
    const size_t before = allocations;
    for (int i = 0; i < count; ++i) loop.Execute(task).IgnoreError();
    manual.RunUntilIdle();
    return allocations - before;
  }
};

TEST_F(Allocation, ASmallTaskNeedsNone) {
  const auto ran = std::make_shared<int>(0);
  const auto task = [ran = ran, step = std::array<int, 8>{1}] { *ran += step[0]; };
  static_assert(sizeof(task) == LoopTask::kInlineBytes);
  EXPECT_GT(ToPostAndRun(2000, task), 0) << "the queue grows to hold its first backlog";

  for (int i = 0; i < 10; ++i) EXPECT_EQ(ToPostAndRun(1000, task), 0);
  EXPECT_EQ(*ran, 12'000);
}

TEST_F(Allocation, ALargeTaskNeedsOne) {
  manual.RunRound();
  EXPECT_EQ(ToPostAndRun(10, [large = std::array<char, 49>()] { return large[0]; }), 10);
}

TEST_F(Allocation, TheLoopsOwnTasksAndTimersNeedNone) {
  const auto post_more = [&] {
    loop.Execute([] {}).IgnoreError();
    loop.Schedule(ZeroDuration(), [] {});
  };
  ToPostAndRun(10'000, post_more);

  EXPECT_EQ(ToPostAndRun(5000, post_more), 0);
}

TEST(SystemCalls, ABusyLoopCostsItsProducersNone) {
  std::latch busy(1);
  std::latch release(1);
  EventLoop loop;
  const size_t at_start = wake_ups;
  while (wake_ups == at_start) EXPECT_OK(loop.Submit([] {}).Wait());  // The count works.
  EXPECT_OK(loop.Execute([&] {
    busy.count_down();
    release.wait();
  }));
  busy.wait();

  const size_t before = wake_ups;
  for (int i = 0; i < 1000; ++i) EXPECT_OK(loop.Execute([] {}));
  EXPECT_OK(loop.ExecuteAfterRound([] {}));
  loop.Schedule(ZeroDuration(), [] {});
  EXPECT_EQ(wake_ups, before);
  release.count_down();
}

}  // namespace
}  // namespace taskloop
