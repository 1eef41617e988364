#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>

#include <absl/container/flat_hash_set.h>

#include "server/engine/base/callbacks.h"
#include "server/engine/base/gathering.h"
#include "server/engine/base/wall_clock.h"
#include "server/engine/commit/journal.h"
#include "server/engine/queues/record.h"
#include "server/engine/slots/slot.h"
#include "server/store/store.h"

namespace taskloop::server {

// One try at an execution, from the moment that its start is written until it ends. It times the
// work, stops it, writes its output and judges its outcome. Loop only.
class Attempt final : public SlotListener {
 public:
  struct End {
    v1::Attempt attempt;
    std::string result;
    std::optional<absl::Duration> retry_delay;  // Unset if there is to be no other attempt.
    std::optional<int32_t> unused_attempts;     // The new count, if this is one of them.
    std::shared_ptr<const v1::Suspension> suspension;
  };

  class Listener {
   public:
    virtual void OnProgress(AttemptId id, const v1::Progress& progress) = 0;
    virtual void OnCheckpoint(Record& record, v1::Checkpoint checkpoint) = 0;
    virtual void OnAttemptEnd(Record& record, End&& end) = 0;  // It may destroy the attempt.

   protected:
    ~Listener() = default;
  };

  struct Context {
    EventLoop& loop;
    const WallClock& clock;
    Journal& journal;
    std::mt19937_64 random;
    std::function<void(ExecutionId, Reply<v1::Assignment>)> gather;  // As in ParentHooks.
  };

  // `summary` has its number, worker and start time.
  Attempt(Context& context, Listener& listener, Record& record, v1::Attempt&& summary,
          std::unique_ptr<Slot> slot);

  // Called once the start is on disk. The attempt may end, and be destroyed, inside either.
  void Launch(const Change& start);
  // Picks up after a restart. Without a slot, the work went with the last server.
  void Recover(UnfinishedExecution::Running running);

  // The first outcome that it is stopped with is the one that counts.
  void Cancel();
  void Interrupt();
  void CancelAgain() {
    if (slot_) slot_->Abort();
  }

  const v1::Attempt& summary() const { return summary_; }
  bool is_launched() const { return is_launched_; }
  bool is_leased() const { return slot_ && slot_->lease() != nullptr; }
  bool is_stored() const { return slot_ && slot_->is_stored(); }
  const std::optional<v1::Progress>& progress() const { return progress_; }

  void OnOutput(v1::Output::Stream stream, std::string_view data) override;
  void OnProgress(v1::Progress progress) override;
  void OnCheckpoint(v1::Checkpoint checkpoint) override;
  void OnEnd(RunResult result) override;

 private:
  AttemptId id() const { return {record_.id, summary_.number()}; }

  void BeginUnlessStopped(v1::Task&& task, const std::string& traceparent);
  void Begin(v1::Task&& task, const std::string& traceparent, absl::Duration elapsed);
  void TimeOutAfter(absl::Duration left, absl::Duration limit);
  void Stop(v1::Attempt::Outcome outcome, std::string reason, absl::Duration grace);
  // Unset if there is to be no other attempt.
  std::optional<absl::Duration> RetryDelay(const RunResult& result) const;

  Context& context_;
  Listener& listener_;
  Record& record_;
  v1::Attempt summary_;  // It has an outcome as soon as it is being stopped.
  const std::unique_ptr<Slot> slot_;

  v1::RetryPolicy retry_;
  absl::Duration stop_grace_;
  OwnedTimer timeout_;
  int64_t output_size_ = 0;
  int32_t unused_attempts_ = 0;  // Before this one.
  std::optional<v1::Progress> progress_;
  Gathering gathered_;
  absl::flat_hash_set<size_t> checkpoints_;  // Hashes of their names, so that each counts once.
  bool is_launched_ = false;
  std::shared_ptr<Attempt*> pause_;  // Set while its output is paused. The journal sees it weakly.
};

}  // namespace taskloop::server
