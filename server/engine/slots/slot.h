#pragma once

#include <memory>
#include <string>

#include "server/engine/base/runner.h"
#include "server/store/batch.h"

namespace taskloop::server {

inline constexpr absl::Duration kUnheardRecheck = absl::Milliseconds(250);

class SlotListener : public RunListener {
 public:
  virtual void OnProgress(v1::Progress progress) = 0;
  virtual void OnCheckpoint(v1::Checkpoint /*checkpoint*/) {}

 protected:
  ~SlotListener() = default;
};

// The place where one attempt runs: on this machine or on a worker. It is taken before the start
// is written, and given back when it is destroyed.
class Slot {
 public:
  virtual ~Slot() = default;

  virtual std::string worker_name() const { return ""; }
  // Null unless the attempt can outlast a broken stream, or this server.
  virtual const Lease* lease() const { return nullptr; }
  // Whether all that it does is in the store, so that a shutdown can leave it to the next server.
  virtual bool is_stored() const { return false; }

  // Whether its end may have been reported, and be waiting for the store. No deadline counts then.
  virtual bool is_unheard() const { return false; }

  // Called once the start is on disk. The attempt may end, and destroy the slot, inside this call.
  virtual void Begin(v1::Task&& task, const std::string& traceparent, SlotListener& listener) = 0;
  // As in Run.
  virtual void Stop(absl::Duration grace, const std::string& reason) = 0;
  virtual void Abort() {}  // Also stops what Stop lets finish.
  virtual void PauseOutput() {}
  virtual void ResumeOutput() {}

  std::string gpus;                          // The names of those that it holds, between commas.
  std::unique_ptr<v1::Assignment> gathered;  // For Begin: what a handler has in its notes, if any.
};

}  // namespace taskloop::server
