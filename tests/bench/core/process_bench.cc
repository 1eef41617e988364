// Runs /bin/true, four at once, through a process pool and through xargs.

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "core/process/process_pool.h"

namespace taskloop {
namespace {

constexpr int kAtOnce = 4;

// Keeps every slot busy until `count` commands have ended. Loop thread only.
class Batch {
 public:
  Batch(EventLoop& loop, ProcessPool& pool, int64_t count)
      : loop_(loop), pool_(pool), count_(count) {}

  Future<int64_t> succeeded() const { return all_ended_.future(); }

  void Begin() {
    for (std::unique_ptr<Process>& slot : slots_) Refill(slot);
  }

 private:
  void Refill(std::unique_ptr<Process>& slot) {
    slot = nullptr;
    if (ended_ == count_) {
      all_ended_.Complete(succeeded_);
    } else if (started_++ < count_) {
      const auto on_exit = [this, &slot](const ProcessExit& exit) {
        ++ended_;
        if (exit.succeeded()) ++succeeded_;
        Refill(slot);
      };
      slot = pool_.Start(loop_, {.argv = {"/bin/true"}}, {.on_exit = on_exit});
    }
  }

  EventLoop& loop_;
  ProcessPool& pool_;
  const int64_t count_;
  int64_t started_ = 0;
  int64_t ended_ = 0;
  int64_t succeeded_ = 0;
  std::vector<std::unique_ptr<Process>> slots_{kAtOnce};
  Promise<int64_t> all_ended_;
};

void CommandsInAPool(benchmark::State& state) {
  const auto pool = ProcessPool::Create({}).value();
  EventLoop loop;
  while (state.KeepRunning()) {
    Batch batch(loop, *pool, state.range());
    loop.Execute([&] { batch.Begin(); }).IgnoreError();
    if (batch.succeeded().Wait().value() != state.range()) state.SkipWithError("a command failed");
  }
  state.SetItemsProcessed(state.iterations() * state.range());
}

// With -I, xargs adds no argument. Given one, /bin/true would do more work.
void CommandsInXargs(benchmark::State& state) {
  const std::string script =
      fmt::format("seq {} | xargs -I% -P{} /bin/true", state.range(), kAtOnce);
  while (state.KeepRunning()) {
    if (std::system(script.c_str()) != 0) state.SkipWithError("a command failed");
  }
  state.SetItemsProcessed(state.iterations() * state.range());
}

BENCHMARK(CommandsInAPool)->Name("Commands<Taskloop>")->Arg(1000)->UseRealTime();
BENCHMARK(CommandsInXargs)->Name("Commands<xargs>")->Arg(1000)->UseRealTime();

}  // namespace
}  // namespace taskloop
