// The channel to one server, and what to do when it breaks.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include <absl/status/statusor.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "client/endpoint.h"
#include "taskloop/client/client.h"

namespace taskloop::client {

// Thread-safe.
class Connection {
 public:
  Connection(Endpoint endpoint, ConnectOptions options);

  const std::string& address() const { return endpoint_.address; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Whether the server has been there at some time.
  bool reached() const { return reached_; }

  void Authorize(grpc::ClientContext& context) const;

  // Every call's status passes through here. Each way of losing the server becomes UNAVAILABLE.
  absl::Status Explain(const grpc::Status& status);

  absl::StatusOr<bool> IsServing();

 private:
  friend class Reconnection;

  const Endpoint endpoint_;
  const ConnectOptions options_;
  const std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> reached_ = false;
};

// Paces one call that opens its stream again and again, and tells the user of each outage once.
class Reconnection {
 public:
  explicit Reconnection(Connection& connection) : connection_(connection) {}

  // Call it for each message that arrives.
  void Heard();

  // Whether to open the stream again after `failure`. If so, it first waits for up to a second.
  bool Retry(const absl::Status& failure);

 private:
  Connection& connection_;
  bool disconnected_ = false;
};

}  // namespace taskloop::client
