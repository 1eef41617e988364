#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "server/engine/base/callbacks.h"
#include "server/engine/slots/slot.h"
#include "taskloop/v1/worker_service.pb.h"

namespace taskloop::server {

// One attempt on a worker. It turns the worker's reports into calls of its listener. Loop only.
class WorkerSlot final : public Slot {
 public:
  // The worker's side of it.
  class Holder {
   public:
    virtual EventLoop& loop() const = 0;
    virtual const std::string& name() const = 0;
    virtual const Lease* lease() const = 0;
    virtual bool is_behind() const = 0;  // The server is, in reading its reports.
    virtual void SendAssignment(WorkerSlot& slot, v1::Task&& task,
                                const std::string& traceparent) = 0;
    virtual void SendStop(AttemptId id, const std::string& reason) = 0;
    // The slot is being destroyed, though the worker has not let go of it.
    virtual void OnAbandoned(AttemptId id, bool has_begun) = 0;

   protected:
    ~Holder() = default;
  };

  // `output_size` is given for an attempt that the worker already has.
  WorkerSlot(Holder& worker, AttemptId id, std::optional<int64_t> output_size);
  ~WorkerSlot() override;

  std::string worker_name() const override;
  const Lease* lease() const override;
  bool is_unheard() const override { return worker_ != nullptr && worker_->is_behind(); }
  void Begin(v1::Task&& task, const std::string& traceparent, SlotListener& listener) override;
  void Stop(absl::Duration grace, const std::string& reason) override;

  // For the worker, which must first let go of the slot if this ends the attempt.
  void OnReport(v1::Report& report);
  void Lose(std::string message, bool never_ran);
  void Forget() { worker_ = nullptr; }  // The server is going, and the attempt stays as it is.

  AttemptId id() const { return id_; }
  bool has_begun() const { return listener_ != nullptr; }
  const std::optional<std::string>& stop_reason() const { return stop_reason_; }

 private:
  void GiveUpAfter(absl::Duration time);
  void OnOutput(const v1::WorkerOutput& output);

  Holder* worker_;  // Null once it has let go.
  const AttemptId id_;
  const bool is_assigned_already_;
  SlotListener* listener_ = nullptr;
  bool is_command_ = false;
  int64_t output_size_;  // Of this attempt.
  std::string lost_message_;
  bool never_ran_ = false;
  std::optional<std::string> stop_reason_;
  TimePoint stop_deadline_ = TimePoint::max();
  OwnedTimer stop_timer_;
};

}  // namespace taskloop::server
