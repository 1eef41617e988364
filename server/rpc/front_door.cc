#include "server/rpc/front_door.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include <fmt/format.h>

#include "common/status_macros.h"
#include "server/rpc/traceparent.h"

namespace taskloop::server {

void FrontDoor::Add(const google::protobuf::MethodDescriptor& method, Need need, Load load,
                    Start start) {
  const std::string service(method.service()->full_name());
  if (std::ranges::count(services_, service) == 0) services_.push_back(service);
  const Call::Kind kind{.load = load,
                        .is_public = need == Need::kNoToken,
                        .sends_stream = method.server_streaming(),
                        .reads_stream = method.client_streaming()};
  methods_.emplace(fmt::format("/{}/{}", service, std::string(method.name())),
                   Method{need, kind, std::move(start)});
}

const google::protobuf::MethodDescriptor& FrontDoor::MethodOf(
    const google::protobuf::Descriptor& request) {
  for (int i = 0; i < request.file()->service_count(); ++i) {
    const google::protobuf::ServiceDescriptor& service = *request.file()->service(i);
    for (int j = 0; j < service.method_count(); ++j) {
      if (service.method(j)->input_type() == &request) return *service.method(j);
    }
  }
  std::abort();
}

void FrontDoor::Receive(Rpc& rpc) {
  const auto found = methods_.find(rpc.context().method());
  if (found == methods_.end()) return rpc.Finish({grpc::UNIMPLEMENTED, ""});
  const Method& method = found->second;
  const auto call = std::make_shared<Call>(rpc, method.kind, calls_);
  if (!call->Open(Identify(rpc.context(), method.need))) return;
  if (method.kind.load == Load::kTask || method.kind.load == Load::kBatch) {
    backend_.engine.head_start().OnCall();
  }
  method.start(call);
}

absl::StatusOr<Caller> FrontDoor::Identify(const grpc::ServerContext& context, Need need) const {
  if (need == Need::kNoToken) return Caller{};
  const auto metadata = [&all = context.client_metadata()](const char* name) {
    const auto found = all.find(name);
    const grpc::string_ref value = found == all.end() ? "" : found->second;
    return std::string_view(value.data(), value.size());
  };
  ASSIGN_OR_RETURN(Caller caller, backend_.tokens.Authenticate(metadata("authorization")));
  RETURN_IF_ERROR(CheckRole(*caller, need));
  caller.traceparent = ValidTraceparent(metadata("traceparent"));
  return caller;
}

}  // namespace taskloop::server
