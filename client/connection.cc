#include "client/connection.h"

#include <chrono>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

namespace taskloop::client {
namespace {

constexpr int kFirstBackoffMs = 100;
constexpr int kLongestBackoffMs = 1000;
constexpr int kConnectTimeoutMs = 5000;
constexpr int kPingMs = 10000;

std::chrono::system_clock::time_point DeadlineIn(int milliseconds) {
  return std::chrono::system_clock::now() + std::chrono::milliseconds(milliseconds);
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // It would capture loopback calls too.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstBackoffMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kLongestBackoffMs);
  // Despite its name, this is how long one try to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  // Pings find a server that vanished without closing its socket.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

bool IsLostServer(const grpc::Status& status) {
  return status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED ||
         status.error_code() == grpc::UNKNOWN;
}

// gRPC nests its messages as "context: context: cause".
std::string InnermostCause(const std::string& message) {
  const size_t last = message.rfind(": ");
  return last == std::string::npos ? message : message.substr(last + 2);
}

}  // namespace

Connection::Connection(Endpoint endpoint, ConnectOptions options)
    : endpoint_(std::move(endpoint)),
      options_(std::move(options)),
      channel_(OpenChannel(endpoint_.address)) {}

void Connection::Authorize(grpc::ClientContext& context) const {
  if (!endpoint_.token.empty()) context.AddMetadata("authorization", "Bearer " + endpoint_.token);
}

absl::Status Connection::Explain(const grpc::Status& status) {
  const std::string message = status.error_message();
  const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/false);
  if (!status.ok() &&
      (state == GRPC_CHANNEL_TRANSIENT_FAILURE || state == GRPC_CHANNEL_CONNECTING)) {
    return absl::UnavailableError(
        fmt::format("cannot reach a server at {} ({})", address(), InnermostCause(message)));
  }
  reached_ = true;
  if (IsLostServer(status)) {
    return absl::UnavailableError(fmt::format("{} is unavailable: {}", address(), message));
  }
  if (status.error_code() == grpc::UNAUTHENTICATED) {
    return absl::UnauthenticatedError(
        fmt::format("{} refused {}", address(), endpoint_.token_origin));
  }
  if (status.error_code() == grpc::UNIMPLEMENTED) {
    return absl::UnimplementedError(fmt::format(
        "{} does not know this call; check that it is taskloopd, and up to date", address()));
  }
  return {static_cast<absl::StatusCode>(status.error_code()), message};
}

absl::StatusOr<bool> Connection::IsServing() {
  // On the wire, these are the request and the response of grpc.health.v1.
  using google::protobuf::Empty;
  using google::protobuf::Int32Value;
  constexpr int kServing = 1;

  grpc::ClientContext context;
  context.set_deadline(DeadlineIn(kConnectTimeoutMs));
  grpc::CompletionQueue queue;
  const auto call = grpc::TemplatedGenericStub<Empty, Int32Value>(channel_).PrepareUnaryCall(
      &context, "/grpc.health.v1.Health/Check", Empty(), &queue);
  Int32Value health;
  grpc::Status status;
  call->StartCall();
  call->Finish(&health, &status, /*tag=*/nullptr);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);

  if (absl::Status failure = Explain(status); !failure.ok()) return failure;
  return health.value() == kServing;
}

void Reconnection::Heard() {
  connection_.reached_.store(true, std::memory_order_relaxed);
  if (std::exchange(disconnected_, false) && connection_.options_.on_reconnect) {
    connection_.options_.on_reconnect();
  }
}

bool Reconnection::Retry(const absl::Status& failure) {
  if (!absl::IsUnavailable(failure) || !connection_.reached_) return false;
  if (!std::exchange(disconnected_, true) && connection_.options_.on_disconnect) {
    connection_.options_.on_disconnect(failure);
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(kFirstBackoffMs));
  // gRPC makes progress on connecting only while a thread waits inside it.
  connection_.channel_->WaitForConnected(DeadlineIn(kLongestBackoffMs - kFirstBackoffMs));
  return true;
}

}  // namespace taskloop::client
