// Uses the event loop as a library, with no server: a timer counts down on the loop's thread.

#include <iostream>

#include <taskloop/core/event_loop.h>

int main() {
  taskloop::Promise<void> done;
  taskloop::EventLoop loop;

  const absl::Duration period = absl::Milliseconds(50);
  loop.ScheduleAtFixedRate(period, period, [&done, left = 3]() mutable {
    if (left > 0) std::cout << left-- << '\n';
    if (left == 0) done.Complete(absl::OkStatus());
  });
  return done.future().Wait().ok() ? 0 : 1;
}
