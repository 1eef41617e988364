#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "tests/process/pool_fixture.h"

namespace taskloop {
namespace {

class RunAs : public PoolTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root may change user";
    const std::array<gid_t, 2> groups_to_lose = {0, 4242};
    ASSERT_EQ(setgroups(groups_to_lose.size(), groups_to_lose.data()), 0);
    MakePool({.run_as = "nobody"});
  }
};

TEST_F(RunAs, GivesTheUsersIdentityAndNoWayBack) {
  const passwd& user = *getpwnam("nobody");
  const auto four = [](id_t id) { return absl::StrCat("\t", id, "\t", id, "\t", id, "\t", id); };

  const std::string status = Run({.argv = {"cat", "/proc/self/status"}}).out;

  EXPECT_THAT(status, HasSubstr("Uid:" + four(user.pw_uid)));
  EXPECT_THAT(status, HasSubstr("Gid:" + four(user.pw_gid)));
  EXPECT_THAT(status, HasSubstr(absl::StrCat("Groups:\t", user.pw_gid, " \n")));
  EXPECT_THAT(status, HasSubstr("CapPrm:\t0000000000000000"));
  EXPECT_THAT(status, HasSubstr("NoNewPrivs:\t1"));
  EXPECT_EQ(Run(Shell("echo $USER $HOME")).out, absl::StrCat("nobody ", user.pw_dir, "\n"));
}

TEST_F(RunAs, KeepsOurFilesAndTheSupervisorOutOfReach) {
  EXPECT_THAT(Run({.argv = {"cat", WriteFile("token", "secret")}}).err,
              HasSubstr("Permission denied"));
  EXPECT_THAT(Run({.argv = {"true"}, .working_dir = directory}).exit->message,
              HasSubstr("Permission denied"));
  EXPECT_THAT(Run(Shell("kill -0 $PPID")).err, HasSubstr("not permitted"));
}

TEST_F(RunAs, LetsACommandOpenItsStreamsByName) {
  ProcessSpec spec = Shell("cat /dev/stdin >/dev/stdout; echo err >/dev/stderr");
  spec.input = "in";

  const Job& job = Run(spec);

  EXPECT_EQ(job.out, "in");
  EXPECT_EQ(job.err, "err\n");
}

TEST_F(RunAs, TakesANumberAndStillStopsTheTree) {
  MakePool({.run_as = std::to_string(getpwnam("nobody")->pw_uid)});
  Job& job = Start(Shell("setsid sleep 300 & echo $!; wait"));
  const pid_t descendant = PrintedPid(job);

  InLoop([&] { job.process->Stop(absl::Seconds(1)); });

  EXPECT_EQ(Finish(job).exit->code, SIGTERM);
  EXPECT_FALSE(Exists(descendant));
}

using RunAsRefusal = PoolTest;

TEST_F(RunAsRefusal, NamesTheUserAndTheCause) {
  EXPECT_EQ(Create({.run_as = "no-such-user"}).status().message(),
            "cannot run commands as 'no-such-user': there is no such user");
  EXPECT_THAT(Create({.run_as = "root"}).status().ToString(), HasSubstr("that is root"));

  const uid_t own = geteuid();
  ASSERT_EQ(seteuid(own == 0 ? 4242 : own), 0);
  const absl::Status without_root = Create({.run_as = "nobody"}).status();
  ASSERT_EQ(seteuid(own), 0);
  EXPECT_THAT(without_root.ToString(), HasSubstr("only root may change user"));
}

}  // namespace
}  // namespace taskloop
