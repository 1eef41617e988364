#include "server/engine/slots/worker.h"

#include <tuple>
#include <utility>

#include <absl/container/btree_set.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <spdlog/spdlog.h>

#include "common/proto_time.h"
#include "server/engine/base/invariant.h"
#include "server/engine/base/prepared_task.h"

namespace taskloop::server {
namespace {

// The worker starts on these while the loop makes the next.
constexpr int kAssignmentsInMessage = 500;
// A wait for room this long means that the store has stalled, and that reports have piled up.
constexpr std::chrono::milliseconds kLongWait(200);
constexpr std::chrono::seconds kTimeToCatchUp(10);
constexpr int kMostStaleClaimsListed = 1000;
constexpr absl::Duration kTimeToShowABreak = absl::Seconds(1);

AttemptId IdOf(const v1::AttemptId& id) { return {id.execution_id(), id.attempt()}; }

void SetId(AttemptId id, v1::AttemptId& message) {
  message.set_execution_id(id.execution);
  message.set_attempt(id.number);
}

}  // namespace

template <typename Method>
auto Worker::WhileConnected(Method method) {
  return [weak = weak_from_this(), stream = std::weak_ptr(stream_), method](auto... arguments) {
    const std::shared_ptr<Worker> self = weak.lock();
    if (self && self->stream_ && self->stream_ == stream.lock()) method(std::move(arguments)...);
  };
}

Worker::~Worker() {
  for (const auto& [id, held] : held_) {
    if (held.slot != nullptr) held.slot->Forget();
  }
}

void Worker::Connect(std::shared_ptr<WorkerStream> stream, v1::WorkRequest request) {
  loop_.AssertInEventLoop();
  if (stream_) stream_->Finish(absl::AbortedError("a later stream has the same instance_id"));
  LeaveLanes();
  lease_timer_.Cancel();
  stream_ = std::move(stream);
  hello_ = std::move(*request.mutable_hello());
  lease_ = {hello_.instance_id(), FromProto(hello_.reconnect_grace())};
  machine_->Declare({hello_.resources().begin(), hello_.resources().end()},
                    {hello_.gpus().begin(), hello_.gpus().end()});
  received_ = 0;
  waiting_since_.reset();
  acknowledged_ = request.reports().empty() ? 1 : 0;
  is_draining_ = is_backlogged_ = false;
  outbox_.reset();
  spdlog::info("worker {} joined queue {}", name(), hello_.queue());

  absl::btree_set<std::string> offered(hello_.handlers().begin(), hello_.handlers().end());
  if (hello_.commands()) offered.emplace(kCommandLane);
  if (hello_.commands() && hello_.leave_running()) offered.emplace(kLeaveRunningCrew);
  lanes_.assign(offered.begin(), offered.end());
  listener_.OnOffer(*this);
  AddToOutbox({});
  SettleClaims();
  Receive(std::move(request));
}

void Worker::SettleClaims() {
  absl::btree_set<AttemptId> claims;
  for (const v1::AttemptId& claim : hello_.claims()) claims.insert(IdOf(claim));
  google::protobuf::RepeatedPtrField<v1::AttemptId>().Swap(hello_.mutable_claims());  // Frees them.
  hello_.DiscardUnknownFields();
  LoseAttempts(
      [&](AttemptId id, const WorkerSlot* slot) {
        return !claims.contains(id) || (slot != nullptr && !slot->has_begun());
      },
      "came back without it", hello_.claims_are_complete());
  unlisted_ = 0;
  int stale = 0;
  for (const AttemptId id : claims) {
    auto& [slot, share] = held_[id];
    if (slot != nullptr) {
      if (slot->stop_reason()) SendStop(id, *slot->stop_reason());
      continue;
    }
    SendStop(id, "the attempt is over");
    if (!share) share = machine_->RestoreUnknown();
    if (++stale <= kMostStaleClaimsListed) continue;
    held_.erase(id);
    ++unlisted_;
  }
}

std::unique_ptr<Slot> Worker::AwaitClaim(AttemptId id, const Lease& lease, int64_t output_size,
                                         const Quantities& needs) {
  lease_ = {lease.instance_id, lease.grace};
  lease_timer_.SetDeadline(loop_, lease.grace, [this] { Expire("did not come back"); });
  std::vector<std::string> gpus = absl::StrSplit(lease.gpus, ',', absl::SkipEmpty());
  return NewSlot(id, output_size,
                 needs.empty() ? nullptr : machine_->Restore(needs, std::move(gpus)));
}

void Worker::Dismiss() {
  is_dismissed_ = true;
  lease_timer_.Cancel();
  LeaveLanes();
  if (!stream_) return;
  Flush();
  std::exchange(stream_, nullptr)->Finish(absl::UnavailableError("the server has shut down"));
}

bool Worker::is_behind() const {
  const TimePoint now = loop_.Now();
  return stream_ && (now < behind_until_ || (waiting_since_ && now - *waiting_since_ > kLongWait));
}

bool Worker::has_free_slot() const { return !is_backlogged_ && slots_taken() < hello_.slots(); }

std::unique_ptr<Slot> Worker::TakeSlot(AttemptId id, const Bid& bid) {
  INVARIANT(has_free_slot() && machine_->Fits(bid));
  return NewSlot(id, std::nullopt, bid.needs != nullptr ? machine_->Take(bid) : nullptr);
}

std::unique_ptr<Slot> Worker::NewSlot(AttemptId id, std::optional<int64_t> output_size,
                                      std::unique_ptr<Machine::Share> share) {
  auto slot = std::make_unique<WorkerSlot>(*this, id, output_size);
  if (share) slot->gpus = absl::StrJoin(share->gpus, ",");
  held_[id] = {slot.get(), std::move(share)};
  return slot;
}

void Worker::OnAbandoned(AttemptId id, bool has_begun) {
  if (has_begun && stream_) {
    held_[id].slot = nullptr;
    return;
  }
  held_.erase(id);
  if (!stream_ && held_.empty() && !is_dismissed_) {  // Nothing is left to wait for it.
    return lease_timer_.Set(loop_, absl::ZeroDuration(), [this] { Expire("did not come back"); });
  }
  AnnounceFreeSlot();
  FinishIfDrained();
}

void Worker::AnnounceFreeSlot() {
  if (has_free_slot()) listener_.OnFreeSlot(*this);
}

v1::WorkerStatus Worker::status() const {
  v1::WorkerStatus status;
  status.set_name(name());
  *status.mutable_handlers() = hello_.handlers();
  status.set_commands(hello_.commands());
  status.set_slots(hello_.slots());
  status.set_running(static_cast<int32_t>(slots_taken()));
  machine_->Describe(*status.mutable_resources());
  return status;
}

void Worker::Receive(std::optional<v1::WorkRequest> request) {
  if (!request) return Disconnect();
  if (request->drain()) {
    is_draining_ = true;
    LeaveLanes();
  }
  request_ = *std::move(request);
  ApplyFrom(0);
}

// Leaving the stream unread is what holds back a worker that reports faster than the disk.
void Worker::ApplyFrom(int next) {
  for (; next < request_.reports_size() && journal_.has_room(); ++next) {
    Apply(*request_.mutable_reports(next));
  }
  AnnounceFreeSlot();
  if (next < request_.reports_size()) {
    waiting_since_ = loop_.Now();
    return journal_.WhenRoom(WhileConnected([this, next] {
      if (loop_.Now() - *std::exchange(waiting_since_, std::nullopt) > kLongWait) {
        behind_until_ = loop_.Now() + kTimeToCatchUp;
      }
      ApplyFrom(next);
    }));
  }
  request_ = {};

  journal_.AfterCommit(WhileConnected([this, count = ++received_] {
    if (std::exchange(acknowledged_, count) != count) AddToOutbox({});
  }));
  FinishIfDrained();
  auto receive = WhileConnected([this](auto request) { Receive(std::move(request)); });
  stream_->Read([&loop = loop_, receive](std::optional<v1::WorkRequest> request) {
    Post(loop, [receive, request = std::move(request)]() mutable { receive(std::move(request)); });
  });
}

void Worker::Apply(v1::Report& report) {
  const auto held = held_.find(IdOf(report.id()));
  if (held == held_.end()) {
    if (report.has_completion() && unlisted_ > 0) --unlisted_;
    return;
  }
  WorkerSlot* slot = held->second.slot;
  if (slot != nullptr && !slot->has_begun()) return;
  if (report.has_completion()) held_.erase(held);
  if (slot != nullptr) slot->OnReport(report);
}

void Worker::FinishIfDrained() {
  if (is_draining_ && slots_taken() == 0) {
    journal_.AfterCommit(WhileConnected([this] { Disconnect(); }));
  }
}

void Worker::Disconnect() {
  spdlog::info("worker {} left queue {}", name(), hello_.queue());
  LeaveLanes();
  outbox_.reset();
  const std::shared_ptr<WorkerStream> stream = std::exchange(stream_, nullptr);
  const auto finish = [&journal = journal_, stream, count = received_] {
    journal.AfterCommit([stream, count] {
      v1::WorkResponse last;
      last.set_acknowledged(count);
      stream->SendValue(std::move(last));
      stream->Finish(absl::OkStatus());
    });
  };
  LoseAttempts([](AttemptId, const WorkerSlot* slot) { return !slot || !slot->has_begun(); },
               "disconnected", hello_.claims_are_complete());
  if (held_.empty() || lease() == nullptr) {
    finish();
    return Expire("disconnected");
  }
  lease_timer_.SetDeadline(loop_, lease_.grace, [this] { Expire("did not come back"); });
  // Reads end alike whether the stream broke or the worker closed its side for good, but only a
  // broken stream is cancelled soon after.
  loop_.Schedule(kTimeToShowABreak, [weak = weak_from_this(), stream, finish] {
    const std::shared_ptr<Worker> self = weak.lock();
    if (self && !self->stream_ && !stream->closed() && !self->is_dismissed_)
      self->Expire("closed its stream");
    finish();
  });
}

void Worker::LoseAttempts(absl::FunctionRef<bool(AttemptId, const WorkerSlot*)> is_lost,
                          const std::string& how, bool never_ran) {
  std::vector<WorkerSlot*> lost;
  absl::erase_if(held_, [&](const auto& held) {
    if (!is_lost(held.first, held.second.slot)) return false;
    if (held.second.slot != nullptr) lost.push_back(held.second.slot);
    return true;
  });
  const std::string message = never_ran ? "it never reached its worker, so it does not count"
                                        : "the worker was lost: it " + how;
  for (WorkerSlot* slot : lost) slot->Lose(message, never_ran);
}

void Worker::Expire(const std::string& how) {
  LoseAttempts([](AttemptId, const WorkerSlot*) { return true; }, how, /*never_ran=*/false);
  listener_.OnGone(*this);
}

void Worker::LeaveLanes() {
  listener_.OnOfferEnd(*this);
  lanes_.clear();
}

void Worker::SendAssignment(WorkerSlot& slot, v1::Task&& task, const std::string& traceparent) {
  if (!stream_) return;
  v1::WorkResponse response;
  v1::Assignment& assignment = *response.add_assignments();
  if (slot.gathered) assignment = std::move(*std::exchange(slot.gathered, nullptr));
  SetId(slot.id(), *assignment.mutable_id());
  if (!traceparent.empty()) assignment.set_traceparent(traceparent);
  for (const absl::string_view gpu : absl::StrSplit(slot.gpus, ',', absl::SkipEmpty())) {
    assignment.add_gpus(std::string(gpu));
  }
  assignment.unsafe_arena_set_allocated_task(&task);  // Only lent, which saves a copy.
  AddToOutbox(response);
  assignment.unsafe_arena_release_task();
  // One that is idle goes ahead of those who only watch.
  if (held_.size() == 1 || ++unsent_assignments_ >= kAssignmentsInMessage) Flush();
}

void Worker::SendStop(AttemptId id, const std::string& reason) {
  if (!stream_) return;
  v1::WorkResponse response;
  v1::Stop& stop = *response.add_stops();
  SetId(id, *stop.mutable_id());
  stop.set_reason(reason);
  AddToOutbox(response);
}

// What one round has for the worker is sent together. Messages that follow each other on the
// wire are read as one, so each part is serialized at once, while it is in the cache.
void Worker::AddToOutbox(const v1::WorkResponse& part) {
  const size_t size = part.ByteSizeLong();
  if (outbox_ && outbox_->size() + size > kPageBytes) Flush();
  if (!outbox_) {
    outbox_.emplace();
    loop_.ExecuteAfterRound(WhileConnected([this] { Flush(); })).IgnoreError();
  }
  const size_t start = outbox_->size();
  outbox_->resize(start + size);
  std::ignore =
      part.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(outbox_->data() + start));
}

void Worker::Flush() {
  unsent_assignments_ = 0;
  if (!outbox_) return;
  stream_->SendSerialized(*std::exchange(outbox_, std::nullopt), acknowledged_);
  if (stream_->room() > 0 || std::exchange(is_backlogged_, true)) return;
  auto resume = WhileConnected([this] {
    is_backlogged_ = false;
    AnnounceFreeSlot();
  });
  stream_->WhenDrained([&loop = loop_, resume] { Post(loop, resume); });
}

}  // namespace taskloop::server
