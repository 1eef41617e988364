#include "server/daemon/signals.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <utility>

namespace taskloop::server {

Signals::Signals(std::function<void(int)> on_signal) : loop_({.name = "signals"}) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&handled, signal);
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);
  fd_ = UniqueFd(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  loop_.Register(fd_.get(), EPOLLIN, [this, on_signal = std::move(on_signal)](uint32_t) {
    signalfd_siginfo info;
    if (read(fd_.get(), &info, sizeof info) > 0) on_signal(static_cast<int>(info.ssi_signo));
  });
}

}  // namespace taskloop::server
