#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>

#include <absl/status/status.h>

#include "client/outbox.h"
#include "taskloop/client/client.h"
#include "taskloop/client/worker.h"

namespace taskloop::client {

class Reconnection;

// A worker's side of the protocol, whatever performs the attempts. It outlives broken streams: it
// reconnects, claims what it holds and resends what was not acknowledged.
//
// The thread in Run reads, and a second one writes. Everything else may be called from any thread.
// Each assignment must get exactly one Complete, after its other reports.
class WorkSession {
 public:
  // Larger results are refused by the server.
  static constexpr size_t kMostResultBytes = 1024 * 1024;

  using News = std::shared_ptr<const v1::WorkResponse>;
  // Gets each message from the server. It must not block.
  using Listener = std::function<void(const News&)>;

  WorkSession(const Client& client, const WorkerOptions& options);

  // `offer` gives the handlers and `commands`. Returns OK after Drain or Leave. From then on, or
  // after an error, reports are dropped.
  absl::Status Run(const v1::Hello& offer, const Listener& listener);

  void AddOutput(AttemptKey key, v1::Output::Stream stream, std::string_view data);
  void SetProgress(AttemptKey key, double fraction, std::string_view message);
  void Complete(AttemptKey key, v1::Completion completion);
  // Returns once the server has stored it. False if `stop` or Leave came first.
  bool Save(AttemptKey key, v1::Checkpoint checkpoint, const std::stop_token& stop);

  // While it is full, output should be held back. Room only appears just before a Listener call.
  bool full() const;
  void AwaitRoom();

  void Drain();
  // Sends what has been reported so far, and reports nothing more. The server ends the attempts
  // that are left as INTERRUPTED.
  void Leave();

 private:
  class Stream;

  // A thread that waits for a checkpoint. Hundreds may, so each is woken only by its own.
  struct Saver {
    int64_t count = 0;  // Of the checkpoints up to its own.
    std::shared_ptr<std::condition_variable> wake;
  };

  absl::Status RunStream(Reconnection& reconnection, const Listener& listener);
  void Accept(const v1::WorkResponse& response);
  void WriteReports(const std::stop_token& stream_ended, Stream& stream);
  bool HasNothingLeftToSay() const;

  // Applies `change` to the outbox unless the session has been left, and wakes the writer.
  template <typename Change>
  void Update(Change change);

  const std::shared_ptr<Connection> connection_;
  v1::Hello hello_;

  mutable std::mutex mutex_;
  std::condition_variable unsent_;
  std::condition_variable room_;  // Told of each acknowledgement.
  std::deque<Saver> savers_;
  Outbox outbox_;
  bool left_ = false;
};

}  // namespace taskloop::client
