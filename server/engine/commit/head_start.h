#pragma once

#include <atomic>

#include <absl/time/time.h>

#include "taskloop/core/event_loop.h"

namespace taskloop::server {

// To wake a thread on an idle core takes as long as most steps of a submission do. So on a quiet
// server each loop is woken one step early, and the queue's stays awake through a quick commit. A
// busy server has no cores to spare for that. Any thread may call it.
class HeadStart {
 public:
  explicit HeadStart(EventLoop& writer) : writer_(writer) {}

  // Its request has yet to be read, so this guesses that it is for the same loop as the last.
  void OnCall() const;
  void OnSubmission(EventLoop& loop);
  void OnCommit(absl::Duration time);

 private:
  EventLoop& writer_;
  std::atomic<EventLoop*> last_loop_ = nullptr;
  std::atomic<TimePoint> quiet_from_{};
  std::atomic<bool> is_store_quick_ = false;
};

}  // namespace taskloop::server
