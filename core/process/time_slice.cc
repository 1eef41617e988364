#include "core/process/time_slice.h"

#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace taskloop {
namespace {

// The kernel's sched_attr, whose header clashes with glibc's.
struct SchedulingAttributes {
  uint32_t size, policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t runtime_nanos, deadline, period;
};

}  // namespace

void AskForShortTimeSlices() {
  SchedulingAttributes attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  // The flag would take from commands a priority that the operator has given the server.
  if (attributes.policy != SCHED_NORMAL || attributes.nice < 0) return;
  attributes.flags = SCHED_FLAG_RESET_ON_FORK;
  attributes.runtime_nanos = 200'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace taskloop
