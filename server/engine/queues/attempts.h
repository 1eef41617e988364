#pragma once

#include <cstdint>
#include <memory>

#include <absl/container/btree_map.h>

#include "server/engine/base/rationed_log.h"
#include "server/engine/queues/activity.h"
#include "server/engine/queues/attempt.h"

namespace taskloop::server {

// Owns the attempts that are under way on one loop. Loop only.
class Attempts {
 public:
  explicit Attempts(const Attempt::Context& context) : context_(context) {}

  Attempt& Add(Attempt::Listener& listener, Record& record, v1::Attempt&& summary,
               std::unique_ptr<Slot> slot);
  Attempt* Find(ExecutionId id) const;
  void Remove(ExecutionId id) { attempts_.erase(id); }
  void CountOutcome(v1::Attempt::Outcome outcome);
  RationedLog& failures() { return failures_; }

  // Launches the attempt whose start has been saved, unless the server has stopped.
  void Launch(const Change& start) const;

  // The steps of a shutdown.
  void AddActivityTo(Activity& total) const;
  void InterruptUnleased();
  void Close();

 private:
  Attempt::Context context_;
  RationedLog failures_{context_.loop, "failed; see taskloop list --state failed"};
  absl::btree_map<ExecutionId, std::unique_ptr<Attempt>> attempts_;
  int64_t ended_ = 0;
  int64_t interrupted_ = 0;
  bool is_closed_ = false;
};

}  // namespace taskloop::server
