#include "taskloop/client/client.h"

#include <set>
#include <utility>

#include <fmt/format.h>

#include "client/connection.h"
#include "client/cursor.h"
#include "common/random_id.h"
#include "common/status_macros.h"
#include "taskloop/v1/admin_service.grpc.pb.h"
#include "taskloop/v1/alert_service.grpc.pb.h"
#include "taskloop/v1/schedule.grpc.pb.h"
#include "taskloop/v1/task_service.grpc.pb.h"

namespace taskloop::client {
namespace {

using Admin = v1::AdminService::Stub;
using Alerts = v1::AlertService::Stub;
using Schedules = v1::ScheduleService::Stub;
using Tasks = v1::TaskService::Stub;

constexpr int kMostIdsInOneWait = 1'000'000;

template <typename Stub>
std::shared_ptr<Stub> StubOf(const Link& link) {
  if constexpr (std::is_same_v<Stub, Tasks>) return link.tasks;
  return std::make_shared<Stub>(link.channel);
}

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Call(Connection& connection,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request) {
  ASSIGN_OR_RETURN(const Link link, connection.Dial());
  grpc::ClientContext context;
  connection.Authorize(context);
  const std::shared_ptr<Stub> stub = StubOf<Stub>(link);
  Response response;
  RETURN_IF_ERROR(connection.Explain(link, (*stub.*method)(&context, request, &response)));
  return response;
}

template <typename Request>
Request Named(const std::string& name) {
  Request request;
  request.set_name(name);
  return request;
}

template <typename Stub, typename Request, typename Message>
using StreamMethod = std::unique_ptr<grpc::ClientReader<Message>> (Stub::*)(grpc::ClientContext*,
                                                                            const Request&);

// Passes each message to `keep_reading`. OK if that hangs up by returning false.
template <typename Stub, typename Request, typename Message, typename Predicate>
absl::Status ReadStream(Connection& connection, StreamMethod<Stub, Request, Message> method,
                        const Request& request, Predicate keep_reading) {
  ASSIGN_OR_RETURN(const Link link, connection.Dial());
  grpc::ClientContext context;
  connection.Authorize(context);
  const std::shared_ptr<Stub> stub = StubOf<Stub>(link);
  const auto reader = (*stub.*method)(&context, request);
  for (Message message; reader->Read(&message);) {
    connection.NoteReached();
    if (!keep_reading(message)) {
      context.TryCancel();
      return absl::OkStatus();
    }
  }
  return connection.Explain(link, reader->Finish());
}

// ReadStream to its end, or to the receiver's first error.
template <typename Stub, typename Request, typename Message>
absl::Status ReceiveStream(Connection& connection, StreamMethod<Stub, Request, Message> method,
                           const Request& request, const Receiver<Message>& receiver) {
  absl::Status received;
  RETURN_IF_ERROR(ReadStream(connection, method, request, [&](const Message& message) {
    received = receiver(message);
    return received.ok();
  }));
  return received;
}

// Passes on the events of one execution or schedule, over as many streams as it takes.
class Follower {
 public:
  Follower(Connection& connection, Cursor cursor, const Receiver<v1::Event>& on_event)
      : connection_(connection), cursor_(std::move(cursor)), on_event_(on_event) {}

  // Sends `request` until the server has answered it, which must be safe, and then follows.
  template <typename Request>
  absl::Status Start(StreamMethod<Tasks, Request, v1::Event> method, const Request& request) {
    absl::Status end = Read(method, request);
    if (!cursor_.has_target() && IsRefusal(end)) return end;
    while (reconnection_.Retry(end)) {
      end = cursor_.has_target() ? Read(&Tasks::Watch, cursor_.request()) : Read(method, request);
    }
    const bool deleted_meanwhile = cursor_.request().has_schedule() && heard_;
    if (absl::IsNotFound(end) && deleted_meanwhile) return absl::OkStatus();
    return end.ok() ? received_ : end;
  }

 private:
  template <typename Request>
  absl::Status Read(StreamMethod<Tasks, Request, v1::Event> method, const Request& request) {
    return ReadStream(connection_, method, request, [this](v1::Event& event) {
      heard_ = true;
      reconnection_.Heard();
      cursor_.DropRepeated(event);
      cursor_.Advance(event);
      if (event.kind_case() != v1::Event::KIND_NOT_SET) received_ = on_event_(event);
      return received_.ok() && !cursor_.ended();
    });
  }

  // A refusal and a broken connection have the same code. Only a live server says NOT_SERVING.
  bool IsRefusal(const absl::Status& end) {
    return absl::IsUnavailable(end) && connection_.reached() &&
           !connection_.IsServing().value_or(true);
  }

  Connection& connection_;
  Reconnection reconnection_{connection_};
  Cursor cursor_;
  const Receiver<v1::Event>& on_event_;
  absl::Status received_;  // What `on_event_` last returned.
  bool heard_ = false;
};

v1::WaitAllRequest WaitRequestFor(const std::set<int64_t>& ids) {
  v1::WaitAllRequest request;
  for (const int64_t id : ids) {
    if (request.ids_size() == kMostIdsInOneWait) break;
    request.add_ids(id);
  }
  return request;
}

absl::Status PassOnEnded(const v1::WaitAllResponse& response, std::set<int64_t>& pending,
                         const Receiver<v1::Execution>& on_end) {
  for (const v1::Execution& execution : response.executions()) {
    if (pending.erase(execution.id()) == 1) RETURN_IF_ERROR(on_end(execution));
  }
  if (response.missing_ids().empty()) return absl::OkStatus();
  return absl::NotFoundError(
      fmt::format("execution {} is unknown, or no longer kept", response.missing_ids(0)));
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const ConnectOptions& options) {
  ASSIGN_OR_RETURN(Endpoint endpoint, ResolveEndpoint(options));
  return Client(std::make_shared<Connection>(std::move(endpoint), options));
}

Client::Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

std::string Client::address() const { return connection_->address(); }

absl::StatusOr<v1::Execution> Client::Run(v1::SubmitRequest request,
                                          const Receiver<v1::Event>& on_event) const {
  if (request.task().idempotency_key().empty() && request.task().coalesce_key().empty()) {
    request.mutable_task()->set_idempotency_key(RandomId());
  }
  v1::Execution latest;
  const Receiver<v1::Event> keep_latest = [&](const v1::Event& event) {
    if (event.has_execution()) latest = event.execution();
    return on_event ? on_event(event) : absl::OkStatus();
  };
  RETURN_IF_ERROR(Follower(*connection_, Cursor(), keep_latest).Start(&Tasks::Submit, request));
  return latest;
}

absl::Status Client::Watch(const v1::WatchRequest& request,
                           const Receiver<v1::Event>& on_event) const {
  return Follower(*connection_, Cursor(request), on_event).Start(&Tasks::Watch, request);
}

absl::Status Client::Schedule(const v1::ScheduleRequest& request,
                              const Receiver<v1::Event>& on_event) const {
  v1::WatchRequest rejoin;
  rejoin.set_snapshot(request.detach());
  return Follower(*connection_, Cursor(rejoin), on_event).Start(&Tasks::Schedule, request);
}

absl::Status Client::Wait(std::span<const int64_t> ids,
                          const Receiver<v1::Execution>& on_end) const {
  std::set<int64_t> pending(ids.begin(), ids.end());
  Reconnection reconnection(*connection_);
  absl::Status received;
  const auto on_response = [&](const v1::WaitAllResponse& response) {
    reconnection.Heard();
    received = PassOnEnded(response, pending, on_end);
    return received.ok() && !pending.empty();
  };
  while (received.ok() && !pending.empty()) {
    absl::Status end =
        ReadStream(*connection_, &Tasks::WaitAll, WaitRequestFor(pending), on_response);
    if (!end.ok() && !reconnection.Retry(end)) return end;
  }
  return received;
}

absl::StatusOr<v1::Execution> Client::Submit(const v1::SubmitRequest& request) const {
  // The status of a duplicate that has ended comes after its output.
  v1::Execution first;
  RETURN_IF_ERROR(ReadStream(*connection_, &Tasks::Submit, request, [&](const v1::Event& event) {
    first = event.execution();
    return !event.has_execution();
  }));
  return first;
}

absl::StatusOr<v1::SubmitBatchResponse> Client::SubmitBatch(
    const v1::SubmitBatchRequest& request) const {
  return Call(*connection_, &Tasks::SubmitBatch, request);
}

absl::StatusOr<v1::Execution> Client::GetExecution(int64_t id) const {
  v1::GetExecutionRequest request;
  request.set_id(id);
  return Call(*connection_, &Tasks::GetExecution, request);
}

absl::StatusOr<v1::ListExecutionsResponse> Client::ListExecutions(
    const v1::ListExecutionsRequest& request) const {
  return Call(*connection_, &Tasks::ListExecutions, request);
}

absl::StatusOr<v1::CountExecutionsResponse> Client::CountExecutions(
    const v1::CountExecutionsRequest& request) const {
  return Call(*connection_, &Tasks::CountExecutions, request);
}

absl::Status Client::WatchExecutions(
    const v1::WatchExecutionsRequest& request,
    const Receiver<v1::WatchExecutionsResponse>& on_changes) const {
  return ReceiveStream(*connection_, &Tasks::WatchExecutions, request, on_changes);
}

absl::StatusOr<v1::CancelResponse> Client::Cancel(const v1::CancelRequest& request) const {
  return Call(*connection_, &Tasks::Cancel, request);
}

absl::StatusOr<v1::RerunResponse> Client::Rerun(const v1::RerunRequest& request) const {
  return Call(*connection_, &Tasks::Rerun, request);
}

absl::StatusOr<v1::RetryResponse> Client::Retry(const v1::RetryRequest& request) const {
  return Call(*connection_, &Tasks::Retry, request);
}

absl::StatusOr<v1::UpdateExecutionsResponse> Client::UpdateExecutions(
    const v1::UpdateExecutionsRequest& request) const {
  return Call(*connection_, &Tasks::UpdateExecutions, request);
}

absl::StatusOr<v1::DeleteExecutionsResponse> Client::DeleteExecutions(
    const v1::DeleteExecutionsRequest& request) const {
  return Call(*connection_, &Tasks::DeleteExecutions, request);
}

absl::StatusOr<v1::SignalResponse> Client::Signal(const v1::SignalRequest& request) const {
  return Call(*connection_, &Tasks::Signal, request);
}

absl::StatusOr<v1::ScheduleStatus> Client::SaveSchedule(const v1::ScheduleSpec& spec) const {
  v1::ScheduleRequest request;
  *request.mutable_spec() = spec;
  request.set_detach(true);
  v1::ScheduleStatus saved;
  RETURN_IF_ERROR(ReadStream(*connection_, &Tasks::Schedule, request, [&](const v1::Event& event) {
    saved = event.schedule();
    return !event.has_schedule();
  }));
  return saved;
}

absl::StatusOr<v1::ScheduleStatus> Client::GetSchedule(const std::string& name) const {
  return Call(*connection_, &Schedules::GetSchedule, Named<v1::GetScheduleRequest>(name));
}

absl::StatusOr<v1::ListSchedulesResponse> Client::ListSchedules(
    const v1::ListSchedulesRequest& request) const {
  return Call(*connection_, &Schedules::ListSchedules, request);
}

absl::StatusOr<v1::ScheduleStatus> Client::PauseSchedule(const std::string& name) const {
  return Call(*connection_, &Schedules::PauseSchedule, Named<v1::PauseScheduleRequest>(name));
}

absl::StatusOr<v1::ScheduleStatus> Client::ResumeSchedule(const std::string& name) const {
  return Call(*connection_, &Schedules::ResumeSchedule, Named<v1::ResumeScheduleRequest>(name));
}

absl::StatusOr<v1::Execution> Client::TriggerSchedule(const std::string& name) const {
  return Call(*connection_, &Schedules::TriggerSchedule, Named<v1::TriggerScheduleRequest>(name));
}

absl::StatusOr<v1::ScheduleStatus> Client::DeleteSchedule(const std::string& name) const {
  return Call(*connection_, &Schedules::DeleteSchedule, Named<v1::DeleteScheduleRequest>(name));
}

absl::StatusOr<v1::PreviewScheduleResponse> Client::PreviewSchedule(
    const v1::PreviewScheduleRequest& request) const {
  return Call(*connection_, &Schedules::PreviewSchedule, request);
}

absl::StatusOr<v1::AlertStatus> Client::PutAlert(const v1::Alert& alert) const {
  v1::PutAlertRequest request;
  *request.mutable_alert() = alert;
  return Call(*connection_, &Alerts::PutAlert, request);
}

absl::StatusOr<v1::ListAlertsResponse> Client::ListAlerts(
    const v1::ListAlertsRequest& request) const {
  return Call(*connection_, &Alerts::ListAlerts, request);
}

absl::StatusOr<v1::AlertStatus> Client::DeleteAlert(const std::string& name) const {
  return Call(*connection_, &Alerts::DeleteAlert, Named<v1::DeleteAlertRequest>(name));
}

absl::StatusOr<v1::Execution> Client::TestAlert(const std::string& name) const {
  return Call(*connection_, &Alerts::TestAlert, Named<v1::TestAlertRequest>(name));
}

absl::StatusOr<v1::QueueStatus> Client::UpdateQueue(const v1::QueueConfig& config) const {
  v1::UpdateQueueRequest request;
  *request.mutable_config() = config;
  return Call(*connection_, &Admin::UpdateQueue, request);
}

absl::StatusOr<v1::ListQueuesResponse> Client::ListQueues(
    const v1::ListQueuesRequest& request) const {
  return Call(*connection_, &Admin::ListQueues, request);
}

absl::StatusOr<v1::QueueStatus> Client::DeleteQueue(const std::string& name) const {
  return Call(*connection_, &Admin::DeleteQueue, Named<v1::DeleteQueueRequest>(name));
}

absl::StatusOr<v1::ServerStatus> Client::GetServerStatus() const {
  return Call(*connection_, &Admin::GetServerStatus, v1::GetServerStatusRequest());
}

absl::StatusOr<bool> Client::IsServing() const { return connection_->IsServing(); }

absl::Status Client::Backup(const Receiver<v1::BackupResponse>& on_part) const {
  return ReceiveStream(*connection_, &Admin::Backup, v1::BackupRequest(), on_part);
}

absl::Status Client::Shutdown(const v1::ShutdownRequest& request,
                              const Receiver<v1::ShutdownResponse>& on_progress) const {
  absl::Status received;
  RETURN_IF_ERROR(
      ReadStream(*connection_, &Tasks::Shutdown, request, [&](const v1::ShutdownResponse& news) {
        received = on_progress(news);
        return received.ok() && !news.done();
      }));
  return received;
}

}  // namespace taskloop::client
