// The least that any durable runner of commands must do, which shows what the machine allows. There
// is no server, client, database or supervisor: just a sync before each start, and two pipes.

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "taskloop/core/unique_fd.h"
#include "tests/bench/server/load.h"

namespace taskloop::load {
namespace {

// Those who ask while a sync is under way share the next one.
class SharedSync {
 public:
  SharedSync() { WritePage(); }

  void Await() {
    std::unique_lock lock(mutex_);
    const int64_t wanted = begun_ + 1;
    synced_.wait(lock, [&] { return ended_ >= wanted || ended_ == begun_; });
    if (ended_ >= wanted) return;
    ++begun_;
    lock.unlock();
    WritePage();
    lock.lock();
    ++ended_;
    synced_.notify_all();
  }

 private:
  void WritePage() const {
    static constexpr std::array<char, 4096> kPage{};
    Require(pwrite(file_.get(), kPage.data(), kPage.size(), 0) > 0 && fdatasync(file_.get()) == 0,
            "cannot sync a file in the working directory");
  }

  const UniqueFd file_{open("bare-commands.log", O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  std::mutex mutex_;
  std::condition_variable synced_;
  int64_t begun_ = 0;
  int64_t ended_ = 0;
};

void RunTrue() {
  std::array<int, 2> out{};
  std::array<int, 2> err{};
  Require(pipe2(out.data(), O_CLOEXEC) == 0 && pipe2(err.data(), O_CLOEXEC) == 0,
          "cannot make pipes");
  // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*): posix_spawn is slower.
  const pid_t child = vfork();
  if (child == 0) {
    setsid();
    dup2(out[1], STDOUT_FILENO);
    dup2(err[1], STDERR_FILENO);
    execl("/bin/true", "/bin/true", nullptr);
    _exit(1);
  }
  // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*)
  int status = -1;
  Require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a command failed");
  for (const int end : {out[0], out[1], err[0], err[1]}) close(end);
}

}  // namespace

void BareCommands(const Options& options) {
  SharedSync sync;
  std::atomic<int64_t> left = options.tasks;
  const Clock::time_point start = Clock::now();
  InParallel(options.slots, [&](int) {
    while (left-- > 0) {
      sync.Await();
      RunTrue();
    }
  });
  Report({{"per_second", static_cast<double>(options.tasks) / SecondsSince(start)}});
}

}  // namespace taskloop::load
