#include "core/process/init.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include <gtest/gtest.h>

namespace taskloop {
namespace {

constexpr int kNoNamespace = 99;

int ExitCodeOfChild(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// Starts `program` as PID 1 of a new namespace.
int ExitCodeInContainer(const std::function<int()>& program) {
  return ExitCodeOfChild([&] {
    if (unshare(CLONE_NEWPID) != 0) return kNoNamespace;
    return ExitCodeOfChild([&] { return LeaveInitBehind().ok() ? program() : 1; });
  });
}

class Init : public testing::Test {
 protected:
  void SetUp() override {
    if (ExitCodeInContainer([] { return 0; }) == kNoNamespace) {
      GTEST_SKIP() << "this user may not make a PID namespace";
    }
  }
};

TEST_F(Init, ReapsOrphansAndExitsAsTheProgramDoes) {
  const auto make_orphan_and_see_it_go = [] {
    const pid_t orphan = ExitCodeOfChild([] { return fork(); });  // Numbers are small in here.
    while (kill(orphan, 0) == 0) usleep(1000);
    return 7;
  };

  EXPECT_EQ(ExitCodeInContainer(make_orphan_and_see_it_go), 7);
}

TEST_F(Init, PassesSignalsOn) {
  const auto signal_init = [] {
    kill(1, SIGTERM);
    return pause();
  };

  EXPECT_EQ(ExitCodeInContainer(signal_init), 128 + SIGTERM);
}

TEST(OrdinaryProgram, IsNotForked) {
  const pid_t before = getpid();

  EXPECT_TRUE(LeaveInitBehind().ok());
  EXPECT_EQ(getpid(), before);
}

}  // namespace
}  // namespace taskloop
