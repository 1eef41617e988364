#include "core/process/init.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace taskloop {
namespace {

// A process of its own can wait for any child. In the program, that would take exit statuses away
// from the code that is waiting for them.
[[noreturn]] void ServeAsInit(pid_t program, const sigset_t& signals) {
  while (true) {
    siginfo_t signal{};
    if (sigwaitinfo(&signals, &signal) < 0) continue;
    // The terminal has sent its signal to the program too, and a second one would mean "hurry".
    if (signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL) kill(program, signal.si_signo);

    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != program) continue;
      _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    }
  }
}

}  // namespace

absl::Status LeaveInitBehind() {
  if (getpid() != 1) return absl::OkStatus();
  std::signal(SIGCHLD, SIG_DFL);  // If it was inherited as ignored, no exit would be reported.
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &original);

  const pid_t program = fork();
  if (program < 0) return absl::ErrnoToStatus(errno, "cannot fork from PID 1");
  if (program > 0) ServeAsInit(program, all);
  sigprocmask(SIG_SETMASK, &original, nullptr);
  return absl::OkStatus();
}

}  // namespace taskloop
