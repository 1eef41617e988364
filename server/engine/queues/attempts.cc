#include "server/engine/queues/attempts.h"

#include <utility>

#include "server/engine/base/invariant.h"

namespace taskloop::server {

Attempt& Attempts::Add(Attempt::Listener& listener, Record& record, v1::Attempt&& summary,
                       std::unique_ptr<Slot> slot) {
  std::unique_ptr<Attempt>& attempt = attempts_.try_emplace(attempts_.end(), record.id)->second;
  INVARIANT(attempt == nullptr && record.phase == Phase::kRunning);
  attempt =
      std::make_unique<Attempt>(context_, listener, record, std::move(summary), std::move(slot));
  return *attempt;
}

Attempt* Attempts::Find(ExecutionId id) const {
  const auto found = attempts_.find(id);
  return found == attempts_.end() ? nullptr : found->second.get();
}

void Attempts::CountOutcome(v1::Attempt::Outcome outcome) {
  ++ended_;
  if (outcome == v1::Attempt::OUTCOME_INTERRUPTED) ++interrupted_;
}

void Attempts::Launch(const Change& start) const {
  if (is_closed_) return;
  Attempt* attempt = Find(start.id);
  INVARIANT(attempt != nullptr);  // None ends before its start is on disk.
  attempt->Launch(start);
}

void Attempts::AddActivityTo(Activity& total) const {
  for (const auto& [id, attempt] : attempts_) {
    if (attempt->is_stored()) continue;
    ++total.running;
    if (!attempt->is_launched()) {
      ++total.unlaunched;
    } else if (attempt->is_leased()) {
      ++total.leased;
    }
  }
  total.ended += ended_;
  total.interrupted += interrupted_;
}

void Attempts::InterruptUnleased() {
  for (const auto& [id, attempt] : attempts_) {
    if (!attempt->is_leased() && !attempt->is_stored()) attempt->Interrupt();
  }
}

void Attempts::Close() {
  is_closed_ = true;
  failures_.EndPeriod();
}

}  // namespace taskloop::server
