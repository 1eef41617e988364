#pragma once

#include <functional>
#include <memory>
#include <string>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "gateway/http/connection.h"
#include "gateway/upstream.h"
#include "taskloop/core/event_loop.h"

namespace taskloop::gateway {

using Client = std::shared_ptr<HttpConnection>;

// Makes gRPC calls for HTTP clients, as bytes. Loop only, and so are its callbacks. A call is
// cancelled when its client hangs up. gRPC's headers stay behind this one.
class Calls {
 public:
  struct Outgoing {
    std::string method;                          // Such as "/taskloop.v1.TaskService/Watch".
    std::shared_ptr<const std::string> request;  // Kept until the server has read it.
    std::string authorization;
    absl::Duration timeout = absl::InfiniteDuration();
  };

  // The next message, or the end, only comes after `read_on` has been called.
  using OnMessage = std::function<void(std::string message, std::function<void()> read_on)>;
  using OnEnd = std::function<void(const absl::Status&)>;

  Calls(EventLoop& loop, Upstream& upstream);
  ~Calls();

  void Follow(const Client& client, Outgoing call, OnMessage on_message, OnEnd on_end);
  void Ask(const Client& client, Outgoing call,
           std::function<void(absl::StatusOr<std::string>)> on_reply);

  // From now on, new calls fail as UNAVAILABLE.
  void Close() { is_closed_ = true; }
  bool empty() const { return open_ == 0; }

 private:
  class Call;
  class Events;

  EventLoop& loop_;
  Upstream& upstream_;
  const std::unique_ptr<Events> events_;
  int open_ = 0;
  bool is_closed_ = false;
  EventLoop dial_loop_{
      {.name = "http-dial", .io = EventLoop::Io::kNone, .stall_threshold = absl::Hours(1)}};
};

}  // namespace taskloop::gateway
