// taskloop-supervisor runs commands for a ProcessPool, one at a time.
//
//   pool ── guard ── supervisor ── command ── ...
//
// It splits in two so that whichever half is killed, the other is left to kill the command's tree.
// Both are subreapers, so no descendant can leave the tree, and both hold the socket and the lock,
// so these close only when the tree is gone.
//
// A command's peak memory is never less than that of the process which forked it. So this program
// stays small, and loads no library but libc.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "core/process/protocol.h"
#include "core/process/supervisor/process_tree.h"
#include "core/process/supervisor/supervisor.h"
#include "core/process/time_slice.h"

namespace taskloop::supervision {
namespace {

bool HideFromCommands(int fd) { return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0; }

void LimitOpenFiles(rlim_t soft_limit) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = soft_limit;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void Guard(pid_t supervisor) {
  // Under another name, it survives to clean up after `pkill -9 taskloop`.
  prctl(PR_SET_NAME, "tl-guard");
  for (int status = 0; waitpid(supervisor, &status, WUNTRACED) > 0 && WIFSTOPPED(status);) {
    kill(supervisor, SIGCONT);  // Or nothing could end its command.
  }
}

// When memory runs out, the kernel kills a command before the server or the guard. Commands inherit
// this from the supervisor, so it costs a start nothing.
void StandFirstForOutOfMemory() {
  constexpr std::string_view kHighest = "1000";
  const int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  std::ignore = write(file, kHighest.data(), kHighest.size());
  close(file);
}

int Main(int argc, char** argv) {
  if (argc < 3 || !HideFromCommands(kSocketFd) || !HideFromCommands(kLockFd) ||
      close(kProgramFd) != 0) {
    std::fputs("taskloop-supervisor is started by taskloopd and by `taskloop worker`\n", stderr);
    return 2;
  }
  LimitOpenFiles(std::strtoull(argv[1], nullptr, 10));

  std::array<int, 2> lifeline{};  // Only the guard keeps the end that writes.
  ProcessTree::AdoptOrphans();
  const pid_t guard = getpid();
  const pid_t supervisor = pipe2(lifeline.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (supervisor < 0) {
    ReportNoSupervisor();
  } else if (supervisor == 0) {
    close(lifeline[1]);
    ProcessTree::AdoptOrphans();
    StandFirstForOutOfMemory();
    AskForShortTimeSlices();  // Or a slot would stand empty while another command has the core.
    Supervise(guard, lifeline[0], argv[2], Identity({argv + 3, argv + argc}));
  } else {
    Guard(supervisor);
  }
  ProcessTree().Kill();
  return 0;
}

}  // namespace
}  // namespace taskloop::supervision

int main(int argc, char** argv) { return taskloop::supervision::Main(argc, argv); }
