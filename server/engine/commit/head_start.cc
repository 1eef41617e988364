#include "server/engine/commit/head_start.h"

namespace taskloop::server {
namespace {

constexpr std::chrono::milliseconds kQuietAfter(1);
constexpr absl::Duration kTimeForStep = absl::Microseconds(100);
constexpr absl::Duration kLongestQuickCommit = absl::Microseconds(400);

}  // namespace

void HeadStart::OnCall() const {
  EventLoop* loop = last_loop_;
  if (loop != nullptr && writer_.Now() >= quiet_from_.load()) loop->ExpectTask(kTimeForStep);
}

void HeadStart::OnSubmission(EventLoop& loop) {
  const TimePoint now = writer_.Now();
  last_loop_ = &loop;
  if (now < quiet_from_.exchange(now + kQuietAfter)) return;
  writer_.ExpectTask(kTimeForStep);
  if (is_store_quick_) loop.ExpectTask(kTimeForStep + kLongestQuickCommit);
}

void HeadStart::OnCommit(absl::Duration time) {
  is_store_quick_ = time <= kLongestQuickCommit;
  quiet_from_ = writer_.Now() + kQuietAfter;
}

}  // namespace taskloop::server
