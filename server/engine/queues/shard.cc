#include "server/engine/queues/shard.h"

#include <functional>
#include <utility>

namespace taskloop::server {
namespace {

void RecordIsDue(Record& record) { record.owner().OnDue(record); }

}  // namespace

Shard::Shard(const Context& context, EventLoop& loop, Dependencies::AwaitEnd await_end,
             uint64_t seed)
    : loop_(loop),
      steady_clock_(loop),
      journal_(loop, context.committer,
               {.before_flush =
                    [this] {
                      parent_hooks_.before_flush();
                      queues_.Dispatch();
                    },
                .committed = [this](Batch& batch) { publisher_.Publish(batch); }}),
      steady_due_(steady_clock_, RecordIsDue, std::bind_front(&Journal::WhenRoom, &journal_)),
      wall_due_(context.clock, RecordIsDue, std::bind_front(&Journal::WhenRoom, &journal_)),
      watchers_({loop, context.replays, context.holds, context.deliveries, *this}, journal_),
      dependencies_(loop, journal_, context.lookups, std::move(await_end)),
      attempts_({loop, context.clock, journal_, std::mt19937_64(seed),
                 [this](ExecutionId id, Reply<v1::Assignment> reply) {
                   parent_hooks_.gather(id, std::move(reply));
                 }}),
      expiries_(context.clock, journal_, attempts_),
      queues_({{loop, steady_clock_, context.clock, context.command_slots, context.http_slots},
               journal_,
               context.gate.quota(),
               steady_due_,
               wall_due_,
               attempts_,
               dependencies_,
               expiries_,
               watchers_,
               feeds_,
               context.meters,
               context.listener,
               hooks_,
               parent_hooks_},
              context.gate),
      admission_({loop, context.clock, context.lookups, context.ids, context.holds,
                  context.gate.quota(), journal_, queues_, dependencies_, watchers_}),
      recovery_(queues_, dependencies_, context.holds),
      publisher_{*this, attempts_, watchers_, feeds_, context.gate.quota(), context.retention} {}

void Shard::Start() {
  recovery_.Resume();
  steady_due_.Start(loop_);
  wall_due_.Start(loop_);
  expiries_.Start(loop_);
}

bool Shard::IsUnfinished(const Location& location) const {
  return queues_.FindRecord(location) != nullptr;
}

void Shard::Decorate(v1::Execution& status) const {
  loop_.AssertInEventLoop();
  if (IsFinal(status.state())) return;
  const Queue* queue = queues_.Find(status.queue());
  const Record* record = queue == nullptr ? nullptr : queue->Find(status.id());
  // What memory knows of a later attempt would contradict the rest of the status.
  if (record == nullptr || record->attempts != AttemptsStarted(status)) return;
  if (status.state() == v1::Execution::STATE_QUEUED) return queue->Explain(*record, status);
  const Attempt* attempt = attempts_.Find(status.id());
  if (attempt != nullptr && attempt->progress()) *status.mutable_progress() = *attempt->progress();
}

void Shard::AddActivityTo(Activity& total) const {
  for (const auto& [name, queue] : queues_.by_name()) {
    total.queued += queue->unfinished() - queue->running();
    total.is_throttled |= queue->is_throttled();
  }
  attempts_.AddActivityTo(total);
  total.is_saving |= !journal_.idle();
}

void Shard::Close() {
  is_closed_ = true;
  attempts_.Close();
  steady_due_.Stop();
  wall_due_.Stop();
  expiries_.Stop();
  for (const auto& [name, queue] : queues_.by_name()) {
    for (const std::shared_ptr<Worker>& worker : queue->workforce().workers()) worker->Dismiss();
  }
}

}  // namespace taskloop::server
