// The way to the active server, and what to do when it breaks.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>

#include "client/endpoint.h"
#include "taskloop/client/client.h"
#include "taskloop/v1/task_service.grpc.pb.h"

namespace taskloop::client {

struct Link {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  std::shared_ptr<v1::TaskService::Stub> tasks;  // Making one registers each of its methods.
};

// Thread-safe. A channel that has failed is replaced, never waited for: it would refuse calls until
// its own backoff was over, though the server might be back.
class Connection {
 public:
  Connection(Endpoint endpoint, const ConnectOptions& options);

  // The link for the next call. With one address it never fails or waits; the call finds out.
  absl::StatusOr<Link> Dial();
  void Authorize(grpc::ClientContext& context) const;
  // Every call's status passes through here. Each way of losing the server becomes UNAVAILABLE.
  absl::Status Explain(const Link& link, const grpc::Status& status);

  absl::StatusOr<bool> IsServing();
  std::string address() const;

  // Whether a server has been there at some time.
  bool reached() const { return reached_; }
  void NoteReached() { reached_.store(true, std::memory_order_relaxed); }

 private:
  friend class Reconnection;

  Link Open(const std::string& address) const;
  absl::StatusOr<Link> FindActiveServer() const;

  const Endpoint endpoint_;
  const std::string traceparent_;
  const std::function<void(const absl::Status&)> on_disconnect_;
  const std::function<void()> on_reconnect_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;
  std::atomic<bool> reached_ = false;

  mutable std::mutex mutex_;
  Link link_;
};

// Paces one call that opens its stream again and again, and tells the user of each outage once.
class Reconnection {
 public:
  explicit Reconnection(Connection& connection) : connection_(connection) {}

  // Call it for each message that arrives.
  void Heard();

  // Whether to open the stream again after `failure`. If so, it first pauses for under a second.
  bool Retry(const absl::Status& failure);

 private:
  Connection& connection_;
  absl::Duration pause_;  // Zero while connected.
};

}  // namespace taskloop::client
