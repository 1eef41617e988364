#pragma once

#include <utility>

#include "taskloop/v1/task_service.pb.h"

namespace taskloop::client {

// How far a stream of events has got: request() always rejoins it with no byte lost or repeated.
class Cursor {
 public:
  // For Submit or Schedule, whose first event says what is being followed.
  Cursor() = default;
  explicit Cursor(v1::WatchRequest request) : request_(std::move(request)) {}

  void Advance(const v1::Event& event);

  bool has_target() const { return request_.target_case() != v1::WatchRequest::TARGET_NOT_SET; }
  const v1::WatchRequest& request() const { return request_; }
  // The execution's final status has passed, so nothing is left to rejoin for.
  bool ended() const { return ended_; }

 private:
  v1::WatchRequest request_;
  bool ended_ = false;
};

}  // namespace taskloop::client
