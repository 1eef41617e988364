#include "server/engine/workflows/suspensions.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "common/status_macros.h"
#include "server/engine/base/gathering.h"

namespace taskloop::server {
namespace {

Ending FailureOf(const absl::Status& cause) {
  return {v1::Execution::STATE_FAILED, std::string(cause.message())};
}

// The attempt after which it is suspended, or else zero.
int32_t SuspendedAfter(const Record* record) {
  return record != nullptr && record->phase == Phase::kSuspended ? record->attempts : 0;
}

}  // namespace

// A handler's notes, without the values that it has gathered.
struct Suspensions::Reading {
  absl::Status Read(Store& store, ExecutionId id) {
    *this = {};
    ASSIGN_OR_RETURN(const std::vector<Note> notes, store.ReadNotes(id));
    for (const Note& note : notes) {
      if (!note.replaces()) total.Add(note.name, note.value.size());
      if (note.kind == Note::kSignal) signals.insert(note.name);
      if (note.kind == Note::kChild) children[note.name] = note.child;
      if ((note.kind == Note::kSuspension && !suspension.ParseFromString(note.value)) ||
          (note.kind == Note::kEnding && !ending.emplace().ParseFromString(note.value))) {
        return absl::DataLossError("what it waits for is damaged");
      }
    }
    return absl::OkStatus();
  }

  Gathering total;
  absl::flat_hash_set<std::string> signals;
  absl::flat_hash_map<std::string, ExecutionId> children;
  v1::Suspension suspension;
  std::optional<v1::Execution> ending;
  Heritage heritage;  // Only for a review that has children to start.
};

void Suspensions::Review(Queue& queue, const Record& record) {
  const auto reading = std::make_shared<Reading>();
  const auto read = [reading, id = record.id](Store& store) {
    RETURN_IF_ERROR(reading->Read(store, id));
    if (reading->ending || reading->suspension.children().empty()) return absl::OkStatus();
    return reading->heritage.Read(store, id, Detail::kSummary);
  };
  const auto act = [this, reading, where = Location{record.id, queue.name()},
                    attempt = record.attempts](const absl::Status& status) {
    Record* found = shard_.queues().FindRecord(where);
    if (SuspendedAfter(found) != attempt) return;
    Queue& home = *shard_.queues().Find(where.queue);
    if (!status.ok()) return End(home, *found, FailureOf(status));
    if (const std::optional<v1::Execution>& ending = reading->ending) {
      return End(home, *found, {ending->state(), ending->message(), ending->result()});
    }
    // If it has begun to end since the read, another review follows.
    if (!found->Has(Record::kEnding)) Suspend(home, *found, *reading);
  };
  visits_.Add(record.id, read, act);
}

void Suspensions::End(Queue& queue, Record& record, Ending ending) {
  if (!record.has_children || !record.Has(Record::kEnding))
    return queue.End(record, std::move(ending));
  children_.Cancel(
      record.id, [](const Children::Child&) { return true; },
      fmt::format("its parent, execution {}, {}", record.id,
                  record.cancel_cause != 0 ? "was cancelled" : "is ending"));
}

void Suspensions::Suspend(Queue& queue, Record& record, Reading& reading) {
  if (const absl::Status started = StartChildren(queue, record, reading); !started.ok()) {
    return queue.End(record, FailureOf(started));
  }
  int64_t awaited = 0;
  if (Children::Brood* brood = children_.Find(record.id)) {
    for (const v1::Child& wanted : reading.suspension.children()) {
      const auto child = brood->unfinished.find(reading.children.at(wanted.name()));
      if (child != brood->unfinished.end()) child->second.awaited_in = record.attempts;
    }
    for (const auto& [id, child] : brood->unfinished)
      awaited += child.awaited_in == record.attempts ? 1 : 0;
    brood->awaited = awaited;
  }
  const auto has_come = [&](const std::string& name) { return reading.signals.contains(name); };
  if ((awaited == 0 && !reading.suspension.children().empty()) ||
      std::ranges::any_of(reading.suspension.signals(), has_come)) {
    return queue.Wake(record);
  }
  queue.LetSleep(record, /*waits_for_children=*/awaited > 0);
}

absl::Status Suspensions::StartChildren(Queue& queue, Record& record, Reading& reading) {
  std::vector<PreparedTask> fresh;
  for (v1::Child& child : *reading.suspension.mutable_children()) {
    if (!reading.children.try_emplace(child.name()).second) continue;
    absl::StatusOr<PreparedTask> prepared = children_.Admit(
        queue, reading.heritage.Prepare(child.name(), /*item=*/0, child.queue(),
                                        std::move(*child.mutable_task()), redact_url_));
    if (!prepared.ok()) {
      return absl::OutOfRangeError(fmt::format("child {} cannot be started: {}", child.name(),
                                               std::string(prepared.status().message())));
    }
    fresh.push_back(*std::move(prepared));
    reading.total.Add(child.name(), 0);
  }
  RETURN_IF_ERROR(reading.total.Check());
  std::vector<Note> notes;
  for (PreparedTask& prepared : fresh) {
    Note& note = notes.emplace_back(Note{Note::kChild, prepared.row->step});
    note.child = reading.children[note.name] = children_.Start(queue, record, std::move(prepared));
  }
  queue.AddNotes(record, std::move(notes));
  return absl::OkStatus();
}

void Suspensions::OnChildEnded(Queue& queue, Record& parent, bool ends_wait) {
  if (parent.phase != Phase::kSuspended) return;
  if (parent.Has(Record::kEnding)) {
    if (!parent.has_children) Review(queue, parent);
  } else if (ends_wait) {
    queue.Wake(parent);
  }
}

void Suspensions::Gather(ExecutionId id, Reply<v1::Assignment> reply) {
  const auto gathered = std::make_shared<v1::Assignment>();
  visits_.Add(
      id, [id, gathered](Store& store) { return ReadGathered(store, id, *gathered = {}); },
      [this, gathered, reply = std::move(reply)](const absl::Status& status) {
        if (!shard_.is_closed()) status.ok() ? reply(std::move(*gathered)) : reply(status);
      });
}

// If it is suspended only after this, the review of that suspension finds the signal.
void Suspensions::Signal(const Location& location, const v1::SignalRequest& request,
                         const Reply<v1::SignalResponse>& reply) {
  if (!shard_.journal().status().ok()) return reply(shard_.journal().status());
  const auto reading = std::make_shared<Reading>();
  const auto act = [=, this, attempt = SuspendedAfter(shard_.queues().FindRecord(location))](
                       const absl::Status& status) {
    Record* record = shard_.queues().FindRecord(location);
    if (record == nullptr) {
      return reply(
          absl::FailedPreconditionError(fmt::format("execution {} has ended", location.id)));
    }
    if (!status.ok()) return reply(status);
    v1::SignalResponse response;
    response.set_duplicate(reading->signals.contains(request.name()));
    if (response.duplicate()) return reply(response);
    reading->total.Add(request.name(), request.value().size());
    if (const absl::Status room = reading->total.Check(); !room.ok()) {
      return reply(absl::ResourceExhaustedError(room.message()));
    }

    Queue& queue = *shard_.queues().Find(location.queue);
    queue.AddNotes(*record, {{Note::kSignal, request.name(), request.value()}});
    if (attempt != 0 && SuspendedAfter(record) == attempt && !record->Has(Record::kEnding) &&
        std::ranges::count(reading->suspension.signals(), request.name()) > 0) {
      queue.Wake(*record);
    }
    shard_.journal().Acknowledge([reply, response](const absl::Status& saved) {
      saved.ok() ? reply(response) : reply(saved);
    });
  };
  visits_.Add(
      location.id, [reading, id = location.id](Store& store) { return reading->Read(store, id); },
      act);
}

}  // namespace taskloop::server
