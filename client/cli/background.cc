#include "client/cli/background.h"

#include <semaphore.h>

#include <csignal>
#include <utility>

#include "common/sleep.h"

namespace taskloop::cli {
namespace {

sem_t pending_signals;  // A semaphore may be posted from a signal handler.

}  // namespace

Ticker::Ticker(absl::Duration interval, std::function<bool()> tick)
    : thread_([interval, tick = std::move(tick)](const std::stop_token& stop) {
        while (SleepUnlessStopped(interval, stop)) {
          if (!tick()) return;
        }
      }) {}

SignalWatcher::SignalWatcher(std::initializer_list<int> signals,
                             std::function<void(int count)> on_signal)
    : signals_(signals) {
  sem_init(&pending_signals, /*pshared=*/0, /*value=*/0);
  for (const int signal : signals_) std::signal(signal, [](int) { sem_post(&pending_signals); });
  thread_ = std::jthread([on_signal = std::move(on_signal)](const std::stop_token& stop) {
    for (int count = 0; !stop.stop_requested();) {
      if (sem_wait(&pending_signals) == 0 && !stop.stop_requested()) on_signal(++count);
    }
  });
}

SignalWatcher::~SignalWatcher() {
  for (const int signal : signals_) std::signal(signal, SIG_DFL);
  thread_.request_stop();
  sem_post(&pending_signals);
}

}  // namespace taskloop::cli
