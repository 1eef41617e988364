#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/base/sink.h"

namespace taskloop::server {

// A client's end of a stream. It closes with the server that `connection` stands for.
template <typename Message, typename Interface = Sink<Message>>
class RecordingSink : public Interface {
 public:
  std::vector<Message> messages;
  std::optional<absl::Status> status;
  std::function<void(const Message&)> on_message;

  explicit RecordingSink(std::weak_ptr<void> connection) : connection_(std::move(connection)) {}

  // A stalled client has a full backlog.
  void SetStalled(bool stalled) {
    is_stalled_ = stalled;
    if (stalled) return;
    for (Action& action : std::exchange(waiting_, {})) {
      if (!connection_.expired()) action();
    }
  }

  void Send(std::shared_ptr<const Message> message) override {
    if (closed()) return;
    messages.push_back(*message);
    if (on_message) on_message(*message);
  }
  void Finish(absl::Status end) override {
    if (closed()) return;
    status = std::move(end);
    SetStalled(false);
    gone_.request_stop();
  }
  std::stop_token gone() const override { return gone_.get_token(); }
  bool closed() const override { return status.has_value() || connection_.expired(); }
  size_t backlog() const override { return is_stalled_ ? kFullBacklog : 0; }
  void WhenDrained(Action action) override {
    is_stalled_ && !closed() ? waiting_.push_back(std::move(action)) : action();
  }

 private:
  const std::weak_ptr<void> connection_;
  std::stop_source gone_;
  bool is_stalled_ = false;
  std::vector<Action> waiting_;
};

class RecordingWorkerStream : public RecordingSink<v1::WorkResponse, WorkerStream> {
 public:
  using RecordingSink::RecordingSink;

  void SendSerialized(std::string response, int64_t acknowledged) override {
    v1::WorkResponse parsed;
    ASSERT_TRUE(parsed.ParseFromString(response));
    parsed.set_acknowledged(acknowledged);
    SendValue(std::move(parsed));
  }
};

}  // namespace taskloop::server
