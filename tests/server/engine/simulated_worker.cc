#include "tests/server/engine/simulated_worker.h"

#include <deque>
#include <utility>

#include <gtest/gtest.h>

namespace taskloop::server {
namespace {

void Identify(AttemptId id, v1::AttemptId& message) {
  message.set_execution_id(id.execution);
  message.set_attempt(id.number);
}

}  // namespace

class SimulatedWorker::Stream final : public RecordingWorkerStream {
 public:
  explicit Stream(const std::weak_ptr<void>& connection)
      : RecordingWorkerStream(connection), server_(connection) {}

  // None hangs up.
  void Write(std::optional<v1::WorkRequest> request) {
    unread_.push_back(std::move(request));
    Deliver();
  }

  void Read(absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> receive) override {
    receive_ = std::move(receive);
    Deliver();
  }

 private:
  void Deliver() {
    if (!receive_ || unread_.empty() || server_.expired()) return;
    std::exchange(receive_, nullptr)(std::move(unread_.front()));
    unread_.pop_front();
  }

  const std::weak_ptr<void> server_;
  std::deque<std::optional<v1::WorkRequest>> unread_;
  absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> receive_;
};

SimulatedWorker::SimulatedWorker(Simulation& sim, v1::Hello hello)
    : sim_(sim), hello_(std::move(hello)) {
  hello_.set_queue(QueueOrDefault(hello_.queue()));
  hello_.set_slots(std::max(1, hello_.slots()));
  hello_.set_name("worker " + hello_.instance_id());
  hello_.add_handlers("simulated");
}

bool SimulatedWorker::is_connected() const { return stream_ && !stream_->closed(); }

void SimulatedWorker::Connect() {
  if (stream_) stream_->on_message = nullptr;
  stream_ = std::make_shared<Stream>(sim_.connection());
  stream_->on_message = [this](const v1::WorkResponse& response) { OnResponse(response); };
  requests_ = 1;
  v1::WorkRequest first;
  *first.mutable_hello() = hello_;
  for (auto& [id, job] : jobs_) {
    Identify(id, *first.mutable_hello()->add_claims());
    job.output_sent = 0;
    job.completed_in_request = 0;
  }
  Work(sim_.engine(), first, stream_);
  Report();
}

void SimulatedWorker::HangUp(bool cleanly) {
  if (!stream_) return;
  stream_->on_message = nullptr;
  if (!cleanly) stream_->Finish(absl::CancelledError());
  std::exchange(stream_, nullptr)->Write(std::nullopt);
}

void SimulatedWorker::SetStalled(bool stalled) {
  is_stalled_ = stalled;
  Report();
}

void SimulatedWorker::OnResponse(const v1::WorkResponse& response) {
  std::erase_if(jobs_, [&](const auto& held) {
    const int64_t request = held.second.completed_in_request;
    return request != 0 && request <= response.acknowledged();
  });
  for (const v1::Assignment& assignment : response.assignments()) {
    const AttemptId id{assignment.id().execution_id(), assignment.id().attempt()};
    if (on_assignment) on_assignment(id, assignment);
    Begin(id, assignment.task());
    if (last_reports) jobs_[id].last_reports = last_reports(assignment);
  }
  for (const v1::Stop& stop : response.stops()) {
    const auto job = jobs_.find({stop.id().execution_id(), stop.id().attempt()});
    if (job == jobs_.end() || job->second.succeeded || job->second.script.ignores_stop) continue;
    job->second.timer.Cancel();
    job->second.succeeded = false;
  }
  Report();
}

void SimulatedWorker::Begin(AttemptId id, const v1::Task& task) {
  on_start(id, task);
  Job& job = jobs_[id];
  EXPECT_LE(std::ranges::count(jobs_, 0,
                               [](const auto& held) { return held.second.completed_in_request; }),
            hello_.slots())
      << "limit: a worker got more than its slots";
  job.script = Script::Of(task);
  job.output = job.script.Output(id).substr(0, job.script.output_size / 2);
  job.timer.Set(sim_.outside(), absl::Milliseconds(job.script.millis), [this, id, &job] {
    job.output = job.script.Output(id);
    job.succeeded = id.number > job.script.failures;
    Report();
  });
}

void SimulatedWorker::Report() {
  if (is_stalled_ || !is_connected()) return;
  v1::WorkRequest request;
  for (auto& [id, job] : jobs_) {
    if (job.output_sent < job.output.size()) {
      v1::Report& report = *request.add_reports();
      Identify(id, *report.mutable_id());
      report.mutable_output()->set_offset(static_cast<int64_t>(job.output_sent));
      report.mutable_output()->set_data(
          job.output.substr(std::exchange(job.output_sent, job.output.size())));
    }
    if (!job.succeeded || job.completed_in_request != 0) continue;
    std::vector<v1::Report> reports(1);
    reports[0].mutable_completion()->mutable_failure();
    if (*job.succeeded) reports[0].mutable_completion()->set_result(std::to_string(id.number));
    if (*job.succeeded && !job.last_reports.empty()) reports = job.last_reports;
    for (v1::Report& report : reports) {
      Identify(id, *report.mutable_id());
      *request.add_reports() = std::move(report);
    }
    job.completed_in_request = requests_ + 1;
  }
  if (request.reports().empty()) return;
  ++requests_;
  stream_->Write(std::move(request));
}

}  // namespace taskloop::server
