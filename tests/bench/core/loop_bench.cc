// The event loop beside Asio. NettyBench.java does the same work, and compare.py runs all three.
//
// An iteration is a burst: its size is the argument, and it ends when the loop has done all of it.

#include <chrono>
#include <cstdint>
#include <future>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <benchmark/benchmark.h>

#include "taskloop/core/event_loop.h"

namespace taskloop {
namespace {

class Taskloop {
 public:
  using Timer = taskloop::Timer;

  void Post(auto task) { loop_.Execute(std::move(task)).IgnoreError(); }
  Timer Schedule(int64_t micros) {
    return loop_.Schedule(absl::Microseconds(micros), [] {});
  }
  static bool Cancel(Timer& timer) { return timer.Cancel(); }

 private:
  EventLoop loop_{{.stall_threshold = absl::InfiniteDuration()}};
};

class Asio {
 public:
  using Timer = asio::steady_timer;

  ~Asio() { context_.stop(); }

  void Post(auto task) { asio::post(context_, std::move(task)); }
  Timer Schedule(int64_t micros) {
    Timer timer(context_, std::chrono::microseconds(micros));
    timer.async_wait([](std::error_code) {});
    return timer;
  }
  static bool Cancel(Timer& timer) { return timer.cancel() == 1; }

 private:
  asio::io_context context_{1};  // The hint that only one thread runs it.
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  std::jthread thread_{[this] { context_.run(); }};
};

// On a cache line of its own, so that the poster does not read what the loop writes.
struct alignas(128) Count {
  int64_t value = 0;
};

void PostBurst(auto& loop, int64_t size, Count& done) {
  for (int64_t i = 0; i < size; ++i) loop.Post([&done] { ++done.value; });
}

// `burst(loop, done, finish)` counts its work in `done`, and ends by posting `finish`.
template <typename Loop>
void Measure(benchmark::State& state, auto burst) {
  Count done;
  Loop loop;
  const auto run_burst = [&] {
    std::promise<void> finished;
    const std::future<void> future = finished.get_future();
    burst(loop, done, [finished = std::move(finished)]() mutable { finished.set_value(); });
    future.wait();
  };
  run_burst();  // Starts the thread and touches the memory.
  done.value = 0;
  for (auto _ : state) run_burst();
  if (done.value != state.iterations() * state.range()) state.SkipWithError("work was lost");
  state.SetItemsProcessed(done.value);
}

template <typename Loop>
void FromAnotherThread(benchmark::State& state) {
  Measure<Loop>(state, [&](Loop& loop, Count& done, auto finish) {
    PostBurst(loop, state.range(), done);
    loop.Post(std::move(finish));
  });
}

template <typename Loop>
void FromTheLoop(benchmark::State& state) {
  Measure<Loop>(state, [&](Loop& loop, Count& done, auto finish) {
    loop.Post([&, finish = std::move(finish)]() mutable {
      PostBurst(loop, state.range(), done);
      loop.Post(std::move(finish));
    });
  });
}

// The loop adds timers that are due in one to two hours, then cancels them in the same order.
template <typename Loop>
void Timers(benchmark::State& state) {
  constexpr int64_t kHourMicros = 3'600'000'000;
  std::mt19937_64 random(1);
  std::vector<int64_t> delays(state.range());
  for (int64_t& delay : delays)
    delay = std::uniform_int_distribution(kHourMicros, 2 * kHourMicros)(random);
  std::vector<typename Loop::Timer> timers;
  timers.reserve(delays.size());

  Measure<Loop>(state, [&](Loop& loop, Count& done, auto finish) {
    loop.Post([&, finish = std::move(finish)]() mutable {
      for (const int64_t delay : delays) timers.push_back(loop.Schedule(delay));
      for (auto& timer : timers) done.value += Loop::Cancel(timer) ? 1 : 0;
      timers.clear();
      loop.Post(std::move(finish));
    });
  });
}

void SmallAndLargeBursts(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(10'000)->Arg(1'000'000)->UseRealTime();
}

BENCHMARK(FromAnotherThread<Taskloop>)->Apply(SmallAndLargeBursts);
BENCHMARK(FromAnotherThread<Asio>)->Apply(SmallAndLargeBursts);
BENCHMARK(FromTheLoop<Taskloop>)->Apply(SmallAndLargeBursts);
BENCHMARK(FromTheLoop<Asio>)->Apply(SmallAndLargeBursts);
BENCHMARK(Timers<Taskloop>)->Apply(SmallAndLargeBursts);
BENCHMARK(Timers<Asio>)->Apply(SmallAndLargeBursts);

}  // namespace
}  // namespace taskloop
