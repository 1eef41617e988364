#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "server/rpc/access.h"
#include "server/rpc/stream.h"
#include "server/rpc/task_checks.h"
#include "server/rpc/validation.h"

namespace taskloop::server {

// A worker's stream. A request that breaks the protocol ends it, and is not passed on.
class WorkStream final : public Stream<v1::WorkResponse, WorkerStream>,
                         public std::enable_shared_from_this<WorkStream> {
 public:
  WorkStream(const std::shared_ptr<Call>& call, const HostAllowList& allowed_hosts)
      : Stream(call), allowed_hosts_(allowed_hosts) {}

  void SendSerialized(std::string response, int64_t acknowledged) override {
    v1::WorkResponse rest;
    rest.set_acknowledged(acknowledged);
    std::string heartbeat = HeartbeatAfter(rest);
    response += heartbeat;  // Which holds just that field.
    call().Send(response, std::move(heartbeat));
  }

  void Read(absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> receive) override {
    call().Receive(request_, [self = shared_from_this(),
                              receive = std::move(receive)](bool has_request) mutable {
      receive(has_request ? self->TakeRequest() : std::nullopt);
    });
  }

 private:
  std::optional<v1::WorkRequest> TakeRequest() {
    v1::WorkRequest request = std::exchange(request_, {});
    const absl::Status valid = ValidateWorkRequest(request, std::exchange(is_first_, false));
    if (!valid.ok()) {
      Finish(valid);
      return std::nullopt;
    }
    if (request.has_hello()) queue_ = request.hello().queue();
    for (v1::Report& report : *request.mutable_reports()) {
      if (report.completion().has_suspension()) FailIfRefused(*report.mutable_completion());
    }
    return request;
  }

  // A bad suspension is the mistake of one handler, and not of its worker.
  void FailIfRefused(v1::Completion& completion) {
    absl::Status verdict = check::Suspension(completion.suspension(), queue_, allowed_hosts_);
    if (verdict.ok()) verdict = CheckTasks(*call().caller(), completion.suspension());
    if (verdict.ok()) return;
    completion.mutable_failure()->set_message(std::string(verdict.message()));
    completion.mutable_failure()->set_permanent(true);
  }

  const HostAllowList& allowed_hosts_;
  std::string queue_;
  v1::WorkRequest request_;
  bool is_first_ = true;
};

}  // namespace taskloop::server
