#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/arena.h>
#include <google/protobuf/descriptor.h>

#include "server/rpc/access.h"
#include "server/rpc/open_calls.h"
#include "server/rpc/rpc_server.h"
#include "server/rpc/stream.h"
#include "server/rpc/validation.h"

namespace taskloop::server {

// What every call goes through: its token and its role, before any of its request is read; then the
// budget, the validity of the request, and the function that serves it.
//
// A method is known by the type of its request. All are added before the first call.
class FrontDoor {
 public:
  using Start = std::function<void(const std::shared_ptr<Call>&)>;

  FrontDoor(Backend backend, OpenCalls& calls) : backend_(std::move(backend)), calls_(calls) {}

  const Backend& backend() const { return backend_; }
  const std::vector<std::string>& services() const { return services_; }

  void Receive(Rpc& rpc);  // A new call.

  // For a method that reads its requests itself.
  void Add(const google::protobuf::MethodDescriptor& method, Need need, Load load, Start start);
  static const google::protobuf::MethodDescriptor& MethodOf(
      const google::protobuf::Descriptor& request);

  // `serve` takes (engine, caller, request, reply). The request is gone once it returns.
  template <typename Request, typename Response>
  void Answer(Need need, Load load, auto serve) {
    AddServed<Request>(need, load, serve, [](const std::shared_ptr<Call>& call) -> Reply<Response> {
      return [call](const absl::StatusOr<Response>& result) {
        result.ok() ? call->SendLast(*result) : call->Finish(result.status());
      };
    });
  }

  // The same, with a sink in place of the reply.
  template <typename Request, typename Message>
  void Follow(Need need, Load load, auto serve) {
    AddServed<Request>(need, load, serve, [](const std::shared_ptr<Call>& call) {
      return std::shared_ptr<Sink<Message>>(std::make_shared<Stream<Message>>(call));
    });
  }

  // Reads a call's one request, and passes it to `use` as a pointer that owns it.
  template <typename Request>
  static void ReceiveOne(const std::shared_ptr<Call>& call, auto use) {
    const auto arena = std::make_shared<google::protobuf::Arena>();
    std::shared_ptr<Request> request(arena, Request::default_instance().New(arena.get()));
    Request& target = *request;
    call->Receive(target, [call, request = std::move(request), use](bool has_request) mutable {
      if (has_request) return use(std::move(request));
      call->Finish(absl::InvalidArgumentError("the call has no request"));
    });
  }

 private:
  struct Method {
    Need need;
    Call::Kind kind;
    Start start;
  };

  template <typename Request>
  void AddServed(Need need, Load load, auto serve, auto make_outlet) {
    Add(MethodOf(*Request::descriptor()), need, load, [=, this](const std::shared_ptr<Call>& call) {
      ReceiveOne<Request>(call, [=, this](std::shared_ptr<const Request> request) {
        absl::Status verdict = Validator(backend_.allowed_hosts)(*request);
        if (verdict.ok()) verdict = CheckTasks(*call->caller(), *request);
        if (!verdict.ok()) return call->Finish(verdict);
        call->WhenReplyFits([=, this, request = std::move(request)] {
          serve(backend_.engine, call->caller(), *request, make_outlet(call));
        });
      });
    });
  }

  absl::StatusOr<Caller> Identify(const grpc::ServerContext& context, Need need) const;

  const Backend backend_;
  OpenCalls& calls_;
  absl::flat_hash_map<std::string, Method> methods_;  // By path.
  std::vector<std::string> services_;
};

}  // namespace taskloop::server
