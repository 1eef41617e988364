#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace taskloop::gateway {

// The way to the server. `authorization` is the value of a request's header of that name.
class Upstream {
 public:
  struct Line {
    std::shared_ptr<grpc::Channel> channel;
    std::string authorization;  // What the server is to get, if anything.
    // Words the status of the call, if it is set.
    std::function<absl::Status(const grpc::Status&)> explain;
  };

  virtual ~Upstream() = default;

  virtual bool is_in_process() const { return false; }
  // Whether to read the request's body. The server judges the call itself. It must not block.
  virtual absl::Status Authenticate(std::string_view authorization) const = 0;
  // For one call that has been authenticated, or that has no authorization. It may block.
  virtual absl::StatusOr<Line> Dial(const std::string& authorization) = 0;
};

}  // namespace taskloop::gateway
