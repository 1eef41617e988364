#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include <google/protobuf/message.h>

#include "server/engine/base/permissions.h"
#include "server/engine/base/sink.h"
#include "server/rpc/budget.h"
#include "server/rpc/switchboard.h"

namespace taskloop::server {

class OpenCalls;

// One call of any method, which reads and sends only as the budget allows. Any thread may call it.
// It owns itself until gRPC is done with it, and the engine may hold it for longer.
//
// gRPC's rules are kept here: one write is in flight at a time, Finish never overlaps a write,
// Finish is owed even after a cancellation, and nothing follows it.
class Call final : private Rpc::Listener, public std::enable_shared_from_this<Call> {
 public:
  struct Kind {
    Load load = Load::kLight;
    bool is_public = false;  // It needs no token.
    bool sends_stream = false;
    bool reads_stream = false;
  };

  // Told whether a request came. If not, the client has sent its last or the call is closed.
  using Received = absl::AnyInvocable<void(bool)>;

  Call(Rpc& rpc, Kind kind, OpenCalls& calls);

  // Call it first. If `caller` is an error, or there are too many, it finishes and returns false.
  bool Open(absl::StatusOr<Caller> caller);
  const Caller& caller() const { return caller_; }
  const Kind& kind() const { return kind_; }
  std::string peer();
  bool is_reading() const { return is_reading_; }

  // Reads the next request, one at a time, into what `received` keeps alive. A bad one ends the
  // call. It counts against the budget until the next one is asked for, or the first reply.
  void Receive(google::protobuf::Message& request, Received received);
  // Runs `serve` when there is room for its reply.
  void WhenReplyFits(Action serve);

  // A stream that goes quiet is sent the last `heartbeat`.
  void Send(const google::protobuf::MessageLite& message, std::string heartbeat = {});
  void Send(const std::string& serialized, std::string heartbeat);
  void SendLast(const google::protobuf::MessageLite& message);
  // These are as in Sink.
  void Finish(absl::Status status);
  bool closed() const { return is_closed_; }
  size_t backlog() const { return backlog_; }
  size_t room() const;
  void WhenDrained(Action action);
  void AwaitTurn(TurnAction action);

  // Whether it has no room, and holds more than is left for all calls together. So those that
  // hold the most are overdrawn first.
  bool is_overdrawn() const {
    return budget_.unsent() + backlog() > Budget::kMostUnsent && room() == 0;
  }
  // Ends it without sending what it holds.
  void Abandon(absl::Status status);
  // Breaks it off, which alone frees what is being written.
  void Cancel();
  // Tells it that `elapsed` has passed. Returns for how long its client has read nothing.
  absl::Duration Tick(absl::Duration elapsed);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

  void Read();
  absl::StatusOr<size_t> Admit();
  void ParseRequest();
  void DeliverNothing();
  void NoteReply();

  void Queue(grpc::ByteBuffer message, std::string heartbeat);
  void QueueLocked(grpc::ByteBuffer& message);  // Takes it.
  void SetBacklogLocked(size_t bytes);
  void Close(absl::Status status, Lock lock);
  void ProceedLocked();
  size_t allowance() const;
  void Notify(Lock lock);
  void BeginTurn();

  const Kind kind_;
  OpenCalls& calls_;
  Budget& budget_;
  const Budget::Plan plan_;
  std::stop_source gone_;
  Caller caller_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> is_reading_ = false;
  std::atomic<bool> has_replied_ = false;
  std::atomic<size_t> backlog_ = 0;

  Pool::Claim arrival_{budget_.arriving()};
  Pool::Claim parked_{budget_.parked()};
  Pool::Claim work_{plan_.working};
  Pool::Claim turn_{budget_.sending()};
  Pool::Claim held_{budget_.sending()};  // The backlog.

  // Only the one step of a Receive that is under way uses these.
  grpc::ByteBuffer bytes_;
  google::protobuf::Message* request_ = nullptr;

  std::mutex mutex_;
  Rpc* rpc_;  // Null once gRPC is done.
  std::shared_ptr<Call> self_;
  Received received_;
  std::list<grpc::ByteBuffer> unsent_;  // The first is being written.
  absl::Status status_;
  std::vector<Action> drain_actions_;
  std::list<TurnAction> turn_actions_;
  bool has_turn_ = false;
  Turn first_turn_;
  std::string heartbeat_;
  absl::Duration reading_time_;
  absl::Duration writing_time_;
  absl::Duration quiet_time_;
};

}  // namespace taskloop::server
