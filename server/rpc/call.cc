#include "server/rpc/call.h"

#include <algorithm>
#include <utility>

#include "common/utf8.h"
#include "server/engine/base/prepared_task.h"
#include "server/rpc/open_calls.h"
#include "server/rpc/wire.h"

namespace taskloop::server {
namespace {

constexpr size_t kBytesAroundMessage = 256;
constexpr size_t kLongestPublicRequest = 4096;
// The limit on calls bounds these, so they need not wait, even if the store holds up all others.
constexpr size_t kSlightWork = 4096;
// gRPC has few threads, and every other call waits while they are busy.
constexpr size_t kLongestParsedAtOnce = 64 * 1024;
constexpr absl::Duration kLongestQuiet = absl::Seconds(28);
// For a request to arrive, if it has no token or others wait for its room.
constexpr absl::Duration kTimeToArrive = absl::Seconds(10);

// A long message would not fit in the trailers, and would hide the code.
grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(std::string(status.message()), kMaxMessageBytes)};
}

}  // namespace

Call::Call(Rpc& rpc, Kind kind, OpenCalls& calls)
    : kind_(kind),
      calls_(calls),
      budget_(calls.budget()),
      plan_(budget_.PlanFor(kind.load)),
      rpc_(&rpc) {}

bool Call::Open(absl::StatusOr<Caller> caller) {
  self_ = shared_from_this();
  rpc_->SetListener(*this);
  absl::Status admitted = caller.status();
  if (admitted.ok()) {
    caller_ = *std::move(caller);
    caller_.gone = gone_.get_token();
    admitted = calls_.Add(*this);
  }
  if (!admitted.ok()) Finish(admitted);
  return admitted.ok();
}

std::string Call::peer() {
  const Lock lock(mutex_);
  return rpc_ == nullptr ? "" : rpc_->context().peer();
}

// Receiving

void Call::Receive(google::protobuf::Message& request, Received received) {
  if (kind_.reads_stream) work_.Resize(0);
  request_ = &request;
  {
    const Lock lock(mutex_);
    received_ = std::move(received);
  }
  arrival_.Await(plan_.longest_request, [self = shared_from_this()] { self->Read(); });
}

void Call::Read() {
  Lock lock(mutex_);
  if (is_closed_) {
    lock.unlock();
    return DeliverNothing();
  }
  is_reading_ = true;
  reading_time_ = absl::ZeroDuration();
  rpc_->Read(bytes_);
  lock.unlock();
  if (kind_.is_public) calls_.flood_guard().Watch(shared_from_this());
}

void Call::OnReadDone(bool ok) {
  is_reading_ = false;
  if (!ok) return DeliverNothing();
  const absl::StatusOr<size_t> weight = Admit();
  if (!weight.ok()) {
    Finish(weight.status());
    return DeliverNothing();
  }
  const size_t work = *weight + plan_.extra_work;
  work_.Await(kind_.is_public || work <= kSlightWork ? 0 : work, [self = shared_from_this()] {
    if (self->kind_.reads_stream || self->bytes_.Length() <= kLongestParsedAtOnce) {
      return self->ParseRequest();
    }
    Post(self->budget_.loop(), [self] { self->ParseRequest(); });
  });
}

// Returns the weight of the request that has arrived.
absl::StatusOr<size_t> Call::Admit() {
  if (plan_.longest_request > 0) arrival_.Resize(plan_.lasts ? 0 : bytes_.Length());
  if (plan_.lasts && !parked_.TryTake(bytes_.Length())) {
    return absl::ResourceExhaustedError("too many calls wait for too many ids; try again later");
  }
  return Weigh(bytes_, *request_->GetDescriptor(),
               kind_.is_public ? kLongestPublicRequest : kMaxRequestBytes);
}

void Call::ParseRequest() {
  Lock lock(mutex_);
  Received received = std::exchange(received_, nullptr);
  lock.unlock();
  if (!received) return;
  const absl::Status parsed = Parse(bytes_, *request_);
  bytes_.Clear();
  if (plan_.longest_request > 0) (plan_.lasts ? parked_ : arrival_).Resize(0);
  if (!parsed.ok()) Finish(parsed);
  received(parsed.ok());
}

void Call::DeliverNothing() {
  arrival_.Resize(0);
  Lock lock(mutex_);
  Received received = std::exchange(received_, nullptr);
  lock.unlock();
  if (received) received(false);
}

void Call::WhenReplyFits(Action serve) {
  if (plan_.answer == Budget::Answer::kShort) return serve();
  AwaitTurn([self = shared_from_this(), serve = std::move(serve)](Turn turn) mutable {
    {
      const Lock lock(self->mutex_);
      if (self->is_closed_) return;
      if (self->plan_.answer == Budget::Answer::kLong) self->first_turn_ = std::move(turn);
    }
    serve();
  });
}

void Call::NoteReply() {
  if (kind_.reads_stream || has_replied_.exchange(true)) return;
  if (!plan_.lasts) work_.Resize(0);
  Turn turn;
  const Lock lock(mutex_);
  turn = std::move(first_turn_);
}

// Sending

void Call::Send(const google::protobuf::MessageLite& message, std::string heartbeat) {
  is_closed_ ? NoteReply() : Queue(Serialize(message), std::move(heartbeat));
}

void Call::Send(const std::string& serialized, std::string heartbeat) {
  const grpc::Slice slice(serialized);
  Queue({&slice, 1}, std::move(heartbeat));
}

void Call::SendLast(const google::protobuf::MessageLite& message) {
  grpc::ByteBuffer bytes = Serialize(message);
  if (const Lock lock(mutex_); !is_closed_.exchange(true)) {
    SetBacklogLocked(bytes.Length());
    unsent_.emplace_back().Swap(&bytes);
    rpc_->WriteAndFinish(unsent_.front());
  }
  NoteReply();
}

void Call::Queue(grpc::ByteBuffer message, std::string heartbeat) {
  {
    const Lock lock(mutex_);
    heartbeat_ = std::move(heartbeat);
    QueueLocked(message);
  }
  NoteReply();
}

void Call::QueueLocked(grpc::ByteBuffer& message) {
  if (is_closed_) return;
  quiet_time_ = absl::ZeroDuration();
  SetBacklogLocked(backlog_ + message.Length() + kBytesAroundMessage);
  unsent_.emplace_back().Swap(&message);
  if (unsent_.size() == 1) ProceedLocked();
}

void Call::SetBacklogLocked(size_t bytes) {
  budget_.unsent() += bytes - backlog_.exchange(bytes);
  held_.Resize(bytes);
}

// Called whenever no write is in flight.
void Call::ProceedLocked() {
  writing_time_ = absl::ZeroDuration();
  if (!unsent_.empty()) return rpc_->Write(unsent_.front());
  if (is_closed_) rpc_->Finish(ToGrpc(status_));
}

void Call::OnWriteDone(bool ok) {
  if (!ok) OnCancel();
  Lock lock(mutex_);
  SetBacklogLocked(backlog_ - unsent_.front().Length() - kBytesAroundMessage);
  unsent_.pop_front();
  ProceedLocked();
  Notify(std::move(lock));
}

// Holding back

size_t Call::allowance() const {
  return kind_.is_public ? Budget::kLeastAllowance : budget_.allowance();
}

size_t Call::room() const {
  const size_t allowed = allowance();
  return allowed - std::min(backlog(), allowed);
}

void Call::WhenDrained(Action action) {
  Lock lock(mutex_);
  drain_actions_.push_back(std::move(action));
  Notify(std::move(lock));
}

void Call::AwaitTurn(TurnAction action) {
  Turn first;  // Whoever serves the call takes turns of its own from here on.
  Lock lock(mutex_);
  first = std::move(first_turn_);
  turn_actions_.push_back(std::move(action));
  Notify(std::move(lock));
}

void Call::Notify(Lock lock) {
  if (!is_closed_ && backlog_ >= allowance() / 2) return;
  std::vector<Action> drained = std::exchange(drain_actions_, {});
  std::list<TurnAction> too_late;
  if (is_closed_) too_late.swap(turn_actions_);
  const bool wants_turn = !turn_actions_.empty() && !std::exchange(has_turn_, true);
  lock.unlock();
  for (Action& action : drained) action();
  for (TurnAction& action : too_late) action(nullptr);
  if (!wants_turn) return;
  turn_.Await(Budget::kLongestReply, [self = shared_from_this()] { self->BeginTurn(); });
}

void Call::BeginTurn() {
  Turn turn(this, [self = shared_from_this()](void* /*call*/) {
    self->turn_.Resize(0);
    Lock lock(self->mutex_);
    self->has_turn_ = false;
    self->Notify(std::move(lock));
  });
  Lock lock(mutex_);
  if (turn_actions_.empty()) return;
  TurnAction action = std::move(turn_actions_.front());
  turn_actions_.pop_front();
  lock.unlock();
  action(std::move(turn));
}

// Ending

void Call::Finish(absl::Status status) {
  Close(std::move(status), Lock(mutex_));
  NoteReply();
}

void Call::Abandon(absl::Status status) {
  Lock lock(mutex_);
  for (; unsent_.size() > 1; unsent_.pop_back()) {
    SetBacklogLocked(backlog_ - unsent_.back().Length() - kBytesAroundMessage);
  }
  Close(std::move(status), std::move(lock));
}

void Call::Close(absl::Status status, Lock lock) {
  if (is_closed_.exchange(true)) return;
  status_ = std::move(status);
  if (unsent_.empty()) ProceedLocked();
  Notify(std::move(lock));
}

void Call::Cancel() {
  const Lock lock(mutex_);
  if (rpc_ != nullptr) rpc_->context().TryCancel();
}

void Call::OnCancel() {
  Abandon(absl::CancelledError());
  gone_.request_stop();
}

// What the engine still holds of the request stays counted until it lets go of the call.
void Call::OnDone() {
  calls_.Remove(*this);
  for (Pool::Claim* claim : {&arrival_, &work_, &turn_}) claim->Withdraw();
  gone_.request_stop();
  std::shared_ptr<Call> last;
  Turn turn;
  {
    const Lock lock(mutex_);  // The thread that called Finish may still hold it.
    rpc_ = nullptr;
    unsent_.clear();
    SetBacklogLocked(0);
    turn = std::move(first_turn_);
    last = std::move(self_);
  }
  DeliverNothing();
}

absl::Duration Call::Tick(absl::Duration elapsed) {
  const Lock lock(mutex_);
  if (rpc_ == nullptr) return absl::ZeroDuration();
  reading_time_ += elapsed;
  quiet_time_ += elapsed;
  if (is_reading_ && !kind_.reads_stream && reading_time_ > kTimeToArrive &&
      (kind_.is_public || (plan_.longest_request > 0 && budget_.arriving().has_waiters()))) {
    rpc_->context().TryCancel();
  }
  if (!unsent_.empty()) return writing_time_ += elapsed;
  if (kind_.sends_stream && !kind_.is_public && quiet_time_ >= kLongestQuiet) {
    const grpc::Slice slice(heartbeat_);
    grpc::ByteBuffer heartbeat(&slice, 1);
    QueueLocked(heartbeat);
  }
  return absl::ZeroDuration();
}

}  // namespace taskloop::server
