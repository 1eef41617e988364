// The engine's end of a stream to a client.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <absl/status/status.h>

#include "server/engine/base/callbacks.h"
#include "taskloop/v1/task_service.pb.h"
#include "taskloop/v1/worker_service.pb.h"

namespace taskloop::server {

// No sink has room for more than this unsent. All have less while memory is short.
inline constexpr size_t kFullBacklog = 4 * 1024 * 1024;

// Room to read a page from the store and send it, for as long as this is kept.
using Turn = std::shared_ptr<void>;
using TurnAction = absl::AnyInvocable<void(Turn)>;

// Any thread may call it, also after it has closed, and no call blocks.
template <typename Message>
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void Send(std::shared_ptr<const Message> message) = 0;
  // Ends the stream after what has been sent. The first call counts.
  virtual void Finish(absl::Status status) = 0;

  virtual bool closed() const = 0;
  // Stopped once its client has gone, or has had the end of the stream.
  virtual std::stop_token gone() const { return {}; }

  virtual size_t backlog() const = 0;  // In bytes.
  // A producer holds back while there is none.
  virtual size_t room() const { return kFullBacklog - std::min(backlog(), kFullBacklog); }
  // Runs `action` once the sink is less than half full, or is closed. That may be at once, or on
  // any thread.
  virtual void WhenDrained(Action action) = 0;
  // The same, but it also waits for the server to have room, and for the turn before it to end.
  virtual void AwaitTurn(TurnAction action) {
    WhenDrained([action = std::move(action)]() mutable { action(nullptr); });
  }

  void SendValue(Message message) { Send(std::make_shared<Message>(std::move(message))); }
};

using EventSink = std::shared_ptr<Sink<v1::Event>>;

class WorkerStream : public Sink<v1::WorkResponse> {
 public:
  // Sends a response that lacks only `acknowledged`.
  virtual void SendSerialized(std::string response, int64_t acknowledged) = 0;
  // Asks for one more request, which has been validated. None means that there will be no more.
  virtual void Read(absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> receive) = 0;
};

}  // namespace taskloop::server
