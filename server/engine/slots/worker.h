#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>

#include "server/engine/base/sink.h"
#include "server/engine/commit/journal.h"
#include "server/engine/slots/machine.h"
#include "server/engine/slots/worker_slot.h"
#include "taskloop/v1/admin_service.pb.h"

namespace taskloop::server {

// One worker process, which may outlast its stream: with a lease, it keeps its attempts while it
// is away, and the same object takes its next stream. Its queue's workforce owns it. Loop only.
class Worker final : public WorkerSlot::Holder, public std::enable_shared_from_this<Worker> {
 public:
  class Listener {
   public:
    // It has begun, or is about to cease, to take the tasks of its lanes.
    virtual void OnOffer(Worker& worker) = 0;
    virtual void OnOfferEnd(Worker& worker) = 0;
    virtual void OnFreeSlot(Worker& worker) = 0;  // It may have had one already.
    virtual void OnGone(Worker& worker) = 0;      // For good, so it is to be destroyed.

   protected:
    ~Listener() = default;
  };

  Worker(EventLoop& loop, Journal& journal, Listener& listener)
      : loop_(loop), journal_(journal), listener_(listener) {}
  ~Worker();

  // `request` holds the Hello. It replaces any earlier stream.
  void Connect(std::shared_ptr<WorkerStream> stream, v1::WorkRequest request);
  // For an attempt that was running under `lease` when the last server stopped.
  std::unique_ptr<Slot> AwaitClaim(AttemptId id, const Lease& lease, int64_t output_size,
                                   const Quantities& needs = {});
  // At shutdown. Its attempts stay as they are.
  void Dismiss();

  bool has_free_slot() const;
  bool is_behind() const override;
  Machine& machine() const { return *machine_; }
  std::unique_ptr<Slot> TakeSlot(AttemptId id, const Bid& bid = {});  // Which must fit.

  bool is_connected() const { return stream_ != nullptr; }
  const std::string& name() const override { return hello_.name(); }
  const std::vector<std::string>& lanes() const { return lanes_; }  // That it takes tasks of now.
  const std::string& instance_id() const { return lease_.instance_id; }
  // Null if it asked for no `reconnect_grace`.
  const Lease* lease() const override {
    return lease_.grace > absl::ZeroDuration() ? &lease_ : nullptr;
  }
  v1::WorkerStatus status() const;

 private:
  struct Held {
    WorkerSlot* slot = nullptr;  // Null for an attempt that is over, until the worker says so.
    std::unique_ptr<Machine::Share> share;
  };

  EventLoop& loop() const override { return loop_; }
  void SendAssignment(WorkerSlot& slot, v1::Task&& task, const std::string& traceparent) override;
  void SendStop(AttemptId id, const std::string& reason) override;
  void OnAbandoned(AttemptId id, bool has_begun) override;

  // Wraps `method` for a callback, which does nothing once the present stream has been let go.
  template <typename Method>
  auto WhileConnected(Method method);

  int64_t slots_taken() const { return std::ssize(held_) + unlisted_; }
  void SettleClaims();
  void Receive(std::optional<v1::WorkRequest> request);
  void ApplyFrom(int next);
  void Apply(v1::Report& report);
  void FinishIfDrained();
  void Disconnect();
  void LoseAttempts(absl::FunctionRef<bool(AttemptId, const WorkerSlot*)> is_lost,
                    const std::string& how, bool never_ran);
  void Expire(const std::string& how);
  void LeaveLanes();
  std::unique_ptr<Slot> NewSlot(AttemptId id, std::optional<int64_t> output_size,
                                std::unique_ptr<Machine::Share> share);
  void AnnounceFreeSlot();

  void AddToOutbox(const v1::WorkResponse& part);
  void Flush();

  EventLoop& loop_;
  Journal& journal_;
  Listener& listener_;
  v1::Hello hello_;
  Lease lease_;
  OwnedTimer lease_timer_;
  const std::shared_ptr<Machine> machine_ = std::make_shared<Machine>();
  absl::btree_map<AttemptId, Held> held_;
  int64_t unlisted_ = 0;  // More that are over, claimed in such numbers that they are only counted.

  std::shared_ptr<WorkerStream> stream_;
  std::vector<std::string> lanes_;
  v1::WorkRequest request_;  // While its reports wait for room in the journal.
  std::optional<TimePoint> waiting_since_;
  TimePoint behind_until_;
  int64_t received_ = 0;
  int64_t acknowledged_ = 0;
  bool is_draining_ = false;
  bool is_backlogged_ = false;
  bool is_dismissed_ = false;
  std::optional<std::string> outbox_;  // A serialized v1::WorkResponse.
  int unsent_assignments_ = 0;
};

}  // namespace taskloop::server
