#include "server/engine/queues/attempt.h"

#include <algorithm>
#include <utility>

#include "common/defaults.h"
#include "common/proto_time.h"
#include "common/units.h"
#include "common/utf8.h"
#include "server/engine/base/invariant.h"
#include "server/engine/base/prepared_task.h"
#include "server/engine/queues/backoff.h"

namespace taskloop::server {
namespace {

constexpr absl::Duration kGraceAtShutdown = absl::Seconds(5);
// After a restart, a worker gets this long to tell of an attempt that ended in time.
constexpr absl::Duration kTimeToComeBack = absl::Seconds(2);

RunResult Ended(v1::Attempt::Outcome outcome, const std::string& message) {
  RunResult result;
  result.attempt.set_outcome(outcome);
  result.attempt.set_message(message);
  return result;
}

}  // namespace

Attempt::Attempt(Context& context, Listener& listener, Record& record, v1::Attempt&& summary,
                 std::unique_ptr<Slot> slot)
    : context_(context),
      listener_(listener),
      record_(record),
      summary_(std::move(summary)),
      slot_(std::move(slot)) {}

void Attempt::Launch(const Change& start) {
  output_size_ = start.read.output_size;
  unused_attempts_ = start.read.unused_attempts;
  v1::Task task;
  if (!task.ParseFromString(start.read.task) || task.action_case() == v1::Task::ACTION_NOT_SET) {
    return OnEnd(Ended(v1::Attempt::OUTCOME_START_FAILED, "the stored task is damaged"));
  }
  if (!task.has_handler() || !record_.Has(Record::kNotes)) {
    return BeginUnlessStopped(std::move(task), start.read.traceparent);
  }
  // It cannot end before it has begun, so it is still there.
  context_.gather(record_.id, [this, task = std::move(task), traceparent = start.read.traceparent](
                                  absl::StatusOr<v1::Assignment> gathered) mutable {
    if (!gathered.ok()) {
      RunResult failure =
          Ended(v1::Attempt::OUTCOME_START_FAILED, std::string(gathered.status().message()));
      failure.permanent = true;
      return OnEnd(std::move(failure));
    }
    gathered_ = Gathering::Of(*gathered);
    for (const auto& saved : gathered->checkpoints())
      checkpoints_.insert(absl::HashOf(saved.first));
    slot_->gathered = std::make_unique<v1::Assignment>(*std::move(gathered));
    BeginUnlessStopped(std::move(task), traceparent);
  });
}

void Attempt::BeginUnlessStopped(v1::Task&& task, const std::string& traceparent) {
  if (record_.cancel_cause != 0) Cancel();
  if (summary_.outcome() != v1::Attempt::OUTCOME_UNSPECIFIED) {
    retry_ = task.retry();
    return OnEnd({});
  }
  Begin(std::move(task), traceparent, absl::ZeroDuration());
}

void Attempt::Recover(UnfinishedExecution::Running running) {
  output_size_ = running.output_size;
  unused_attempts_ = running.unused_attempts;
  if (!slot_) {
    retry_ = running.task.retry();
    return OnEnd(Ended(v1::Attempt::OUTCOME_INTERRUPTED, "the server stopped while it ran"));
  }
  Begin(std::move(running.task), /*traceparent=*/"",
        context_.clock.Stamp() - FromProto(summary_.start_time()));
  if (record_.cancel_cause != 0) Cancel();
}

void Attempt::Begin(v1::Task&& task, const std::string& traceparent, absl::Duration elapsed) {
  INVARIANT(!is_launched_);
  is_launched_ = true;
  if (task.has_retry()) retry_ = task.retry();
  stop_grace_ = task.has_stop_grace() ? FromProto(task.stop_grace()) : kDefaultStopGrace;
  if (const absl::Duration limit = FromProto(task.timeout()); limit > absl::ZeroDuration()) {
    const absl::Duration left =
        elapsed > absl::ZeroDuration() ? std::max(limit - elapsed, kTimeToComeBack) : limit;
    TimeOutAfter(left, limit);
  }
  slot_->Begin(std::move(task), traceparent, *this);
}

void Attempt::TimeOutAfter(absl::Duration left, absl::Duration limit) {
  timeout_.SetDeadline(context_.loop, left, [this, limit] {
    if (slot_->is_unheard()) return TimeOutAfter(kUnheardRecheck, limit);
    Stop(v1::Attempt::OUTCOME_TIMED_OUT, "timed out after " + taskloop::FormatDuration(limit),
         stop_grace_);
  });
}

void Attempt::Cancel() { Stop(v1::Attempt::OUTCOME_CANCELLED, "cancelled", stop_grace_); }

void Attempt::Interrupt() {
  Stop(v1::Attempt::OUTCOME_INTERRUPTED, "the server shut down while it ran",
       std::min(stop_grace_, kGraceAtShutdown));
}

void Attempt::Stop(v1::Attempt::Outcome outcome, std::string reason, absl::Duration grace) {
  if (summary_.outcome() == v1::Attempt::OUTCOME_UNSPECIFIED) {
    summary_.set_outcome(outcome);
    summary_.set_message(std::move(reason));
  }
  if (is_launched_) slot_->Stop(grace, summary_.message());
}

void Attempt::OnOutput(v1::Output::Stream stream, std::string_view data) {
  Journal& journal = context_.journal;
  journal.committer().NoteActive(&listener_);  // Which is its queue.
  journal.AddOutput(id(), stream, output_size_, data);
  output_size_ += std::ssize(data);
  if (journal.has_room() || pause_) return;
  pause_ = std::make_shared<Attempt*>(this);
  slot_->PauseOutput();
  journal.WhenRoom([weak = std::weak_ptr(pause_)] {
    const std::shared_ptr<Attempt*> paused = weak.lock();
    if (!paused) return;
    (*paused)->pause_.reset();
    (*paused)->slot_->ResumeOutput();
  });
}

void Attempt::OnProgress(v1::Progress progress) {
  progress_ = std::move(progress);
  listener_.OnProgress(id(), *progress_);
}

void Attempt::OnCheckpoint(v1::Checkpoint checkpoint) {
  if (!gathered_.Check().ok() || !checkpoints_.insert(absl::HashOf(checkpoint.name())).second)
    return;
  gathered_.Add(checkpoint.name(), checkpoint.value().size());
  const absl::Status room = gathered_.Check();
  if (room.ok()) return listener_.OnCheckpoint(record_, std::move(checkpoint));
  retry_.Clear();
  Stop(v1::Attempt::OUTCOME_FAILED, std::string(room.message()), stop_grace_);
}

void Attempt::OnEnd(RunResult result) {
  // Work that finished in spite of being cancelled has had its effect, so it counts. And what never
  // ran cannot have timed out.
  if (summary_.outcome() == v1::Attempt::OUTCOME_CANCELLED
          ? result.attempt.outcome() == v1::Attempt::OUTCOME_SUCCEEDED
          : result.never_ran) {
    summary_.clear_outcome();
    summary_.clear_message();
  }
  if (summary_.outcome() != v1::Attempt::OUTCOME_UNSPECIFIED) {
    result.attempt.clear_outcome();
    result.attempt.clear_message();
    result = {.attempt = std::move(result.attempt)};
  }
  summary_.MergeFrom(result.attempt);
  if (!summary_.message().empty()) {
    summary_.set_message(ValidUtf8(summary_.message(), kMaxMessageBytes));
  }
  *summary_.mutable_end_time() = ToProto(context_.clock.Stamp());

  End end{.result = std::move(result.value), .retry_delay = RetryDelay(result)};
  if (record_.cancel_cause == 0) end.suspension = std::move(result.suspension);
  if (result.never_ran || end.suspension) end.unused_attempts = unused_attempts_ + 1;
  end.attempt = std::move(summary_);
  listener_.OnAttemptEnd(record_, std::move(end));
}

std::optional<absl::Duration> Attempt::RetryDelay(const RunResult& result) const {
  if (summary_.outcome() == v1::Attempt::OUTCOME_SUCCEEDED || result.permanent ||
      record_.cancel_cause != 0) {
    return std::nullopt;
  }
  if (result.never_ran) return absl::ZeroDuration();
  const int32_t used = summary_.number() - unused_attempts_;
  if (used >= retry_.max_attempts()) return std::nullopt;
  if (result.backoff) return result.backoff;
  const double random = std::uniform_real_distribution()(context_.random);
  return std::max(Backoff(retry_, used, random), result.retry_after);
}

}  // namespace taskloop::server
