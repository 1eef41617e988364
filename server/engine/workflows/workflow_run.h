#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "server/engine/workflows/children.h"
#include "server/engine/workflows/kin.h"
#include "server/engine/workflows/progress.h"
#include "server/engine/workflows/visits.h"

namespace taskloop::server {

// One attempt of a workflow. To its queue it is a slot like any other, so timeouts, retries and
// cancelling need nothing new. It begins in the same way after a restart. Loop only.
class WorkflowRun final : public Slot {
 public:
  // What the runs of a loop share.
  struct Context {
    Children& children;
    Visits& visits;
    const UrlRedactor& redact_url;
    absl::flat_hash_map<ExecutionId, WorkflowRun*> runs;  // Those that have begun.
    std::function<void(ExecutionId)> wants_advance;       // Once for each Advance.
  };

  WorkflowRun(Context& context, Queue& queue, Record& record)
      : context_(context), queue_(queue), record_(record) {}

  bool is_stored() const override { return true; }
  void Begin(v1::Task&& task, const std::string& traceparent, SlotListener& listener) override;
  void Stop(absl::Duration grace, const std::string& reason) override;
  void Abort() override { HaltFor(Halt::kAll, ""); }

  void OnChildEnded(ExecutionId id, const Children::Child& child, State state);
  // Starts what it can while `budget` lasts, and takes their bytes off that. The attempt may end,
  // and destroy the run, inside this call.
  void Advance(int64_t& budget);

 private:
  void Load(Kin& kin);
  void HaltFor(Halt halt, const std::string& reason);
  void ApplyHalt();
  void WantAdvance();
  // Returns false if it has run out of `budget`.
  bool StartItems(int step, int64_t& budget);
  void ReadInput(int step);
  absl::StatusOr<PreparedTask> Prepare(int step, int item) const;
  void End(v1::Attempt::Outcome outcome, const std::string& message, bool permanent = false);

  const v1::Workflow& workflow() const { return heritage_->parent.task().workflow(); }

  Context& context_;
  Queue& queue_;
  Record& record_;
  SlotListener* listener_ = nullptr;
  std::shared_ptr<Heritage> heritage_;
  std::optional<WorkflowProgress> progress_;            // Unset until it is loaded.
  absl::flat_hash_map<ExecutionId, State> early_ends_;  // Those that came before then.
  Halt halt_ = Halt::kNone;
  std::set<int> unvisited_;  // Steps that may have something to start.
  // For each item of a step that is being started. None while that is being read.
  absl::flat_hash_map<int, std::optional<std::vector<std::string>>> inputs_;
  int reads_ = 0;
  bool wants_advance_ = false;
};

}  // namespace taskloop::server
