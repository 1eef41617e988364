#include "server/engine/slots/worker_slot.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "common/proto_time.h"
#include "common/utf8.h"
#include "server/engine/base/prepared_task.h"

namespace taskloop::server {
namespace {

RunResult ResultOfCompletion(v1::Completion& completion) {
  RunResult result;
  v1::Attempt& attempt = result.attempt;
  if (completion.has_cpu_time()) *attempt.mutable_cpu_time() = completion.cpu_time();
  attempt.set_peak_memory_bytes(completion.peak_memory_bytes());

  if (completion.has_failure()) {
    const v1::Failure& failure = completion.failure();
    attempt.set_outcome(failure.start_failed() ? v1::Attempt::OUTCOME_START_FAILED
                                               : v1::Attempt::OUTCOME_FAILED);
    attempt.set_message(failure.message().empty() ? "the worker reported a failure"
                                                  : failure.message());
    if (failure.has_exit_code()) attempt.set_exit_code(failure.exit_code());
    if (failure.has_signal()) attempt.set_signal(failure.signal());
    result.permanent = failure.permanent();
    if (failure.has_retry_after()) {
      result.backoff = std::max(FromProto(failure.retry_after()), absl::ZeroDuration());
    }
  } else if (completion.has_suspension()) {
    attempt.set_outcome(v1::Attempt::OUTCOME_SUSPENDED);
    result.suspension.reset(completion.release_suspension());
  } else if (completion.result().size() > kMaxTaskBytes) {
    attempt.set_outcome(v1::Attempt::OUTCOME_FAILED);
    attempt.set_message(fmt::format("the result is {} bytes; the limit is {}",
                                    completion.result().size(), kMaxTaskBytes));
    result.permanent = true;
  } else {
    attempt.set_outcome(v1::Attempt::OUTCOME_SUCCEEDED);
    result.value = std::move(*completion.mutable_result());
  }
  return result;
}

}  // namespace

WorkerSlot::WorkerSlot(Holder& worker, AttemptId id, std::optional<int64_t> output_size)
    : worker_(&worker),
      id_(id),
      is_assigned_already_(output_size.has_value()),
      output_size_(output_size.value_or(0)) {}

WorkerSlot::~WorkerSlot() {
  if (worker_ != nullptr) worker_->OnAbandoned(id_, has_begun());
}

std::string WorkerSlot::worker_name() const { return worker_->name(); }

const Lease* WorkerSlot::lease() const { return worker_ != nullptr ? worker_->lease() : nullptr; }

void WorkerSlot::Begin(v1::Task&& task, const std::string& traceparent, SlotListener& listener) {
  listener_ = &listener;
  is_command_ = task.has_command();
  if (worker_ == nullptr) return Lose(lost_message_, never_ran_);
  if (!is_assigned_already_) worker_->SendAssignment(*this, std::move(task), traceparent);
}

void WorkerSlot::Stop(absl::Duration grace, const std::string& reason) {
  if (!std::exchange(stop_reason_, reason)) worker_->SendStop(id_, reason);
  EventLoop& loop = worker_->loop();
  const TimePoint deadline = loop.Now() + absl::ToChronoNanoseconds(grace);
  if (deadline >= stop_deadline_) return;
  stop_deadline_ = deadline;
  GiveUpAfter(grace);
}

void WorkerSlot::GiveUpAfter(absl::Duration time) {
  stop_timer_.SetDeadline(worker_->loop(), time, [this] {
    is_unheard() ? GiveUpAfter(kUnheardRecheck) : listener_->OnEnd({});
  });
}

void WorkerSlot::OnReport(v1::Report& report) {
  if (report.has_output()) return OnOutput(report.output());
  if (report.has_checkpoint()) {
    if (!is_command_) listener_->OnCheckpoint(std::move(*report.mutable_checkpoint()));
    return;
  }
  if (report.has_progress()) {
    v1::Progress& progress = *report.mutable_progress();
    progress.DiscardUnknownFields();
    progress.set_message(ValidUtf8(progress.message(), kMaxMessageBytes));
    return listener_->OnProgress(std::move(progress));
  }
  worker_ = nullptr;
  if (is_command_ && report.completion().has_suspension()) {
    report.mutable_completion()->mutable_failure()->set_message("a command cannot be suspended");
  }
  RunResult result = ResultOfCompletion(*report.mutable_completion());
  if (is_command_ && result.attempt.outcome() == v1::Attempt::OUTCOME_SUCCEEDED) {
    result.attempt.set_exit_code(0);
  }
  listener_->OnEnd(std::move(result));
}

void WorkerSlot::OnOutput(const v1::WorkerOutput& output) {
  std::string_view data = output.data();
  if (output.has_offset()) {
    data.remove_prefix(std::clamp<int64_t>(output_size_ - output.offset(), 0, std::ssize(data)));
  }
  if (data.empty()) return;
  output_size_ += std::ssize(data);
  listener_->OnOutput(output.stream() == v1::Output::STREAM_STDOUT ? v1::Output::STREAM_STDOUT
                                                                   : v1::Output::STREAM_STDERR,
                      data);
}

// An attempt cannot end before its start is on disk, so until then the news is kept for Begin.
void WorkerSlot::Lose(std::string message, bool never_ran) {
  worker_ = nullptr;
  if (!has_begun()) {
    lost_message_ = std::move(message);
    never_ran_ = never_ran;
    return;
  }
  RunResult result;
  result.attempt.set_outcome(v1::Attempt::OUTCOME_INTERRUPTED);
  result.attempt.set_message(std::move(message));
  result.never_ran = never_ran;
  listener_->OnEnd(std::move(result));
}

}  // namespace taskloop::server
