#include "client/connection.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "common/keep_grpc.h"
#include "common/status_macros.h"

namespace taskloop::client {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(25);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);
constexpr int kConnectTimeoutMs = 5000;
// Together no longer than a worker's usual grace, so that it reaches a standby in time to claim.
constexpr int kPingMs = 5000;
constexpr int kPingTimeoutMs = 10000;

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const Endpoint& endpoint) {
  if (!endpoint.tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = endpoint.tls->authorities,
                               .pem_private_key = endpoint.tls->key,
                               .pem_cert_chain = endpoint.tls->certificate});
}

// One call of grpc.health.v1, whose messages are the same as these on the wire.
struct HealthCheck {
  using Request = google::protobuf::Empty;
  using Response = google::protobuf::Int32Value;
  static constexpr int kServing = 1;

  HealthCheck(Link target, grpc::CompletionQueue& queue) : link(std::move(target)) {
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::milliseconds(kConnectTimeoutMs));
    call = grpc::TemplatedGenericStub<Request, Response>(link.channel)
               .PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check", Request(), &queue);
    call->StartCall();
    call->Finish(&response, &status, this);
  }

  static HealthCheck& AwaitNext(grpc::CompletionQueue& queue) {
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    return *static_cast<HealthCheck*>(tag);
  }

  Link link;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> call;
  Response response;
  grpc::Status status;
};

// The server judges it. This only keeps out what gRPC would refuse to send.
bool MayBeTraceparent(std::string_view text) {
  return text.size() <= 512 && std::ranges::all_of(text, absl::ascii_isgraph);
}

bool IsLostServer(const grpc::Status& status) {
  // A server's gRPC resets streams when it is out of memory. The server has not refused the call.
  const bool is_reset = status.error_code() == grpc::RESOURCE_EXHAUSTED &&
                        status.error_message().find("RST_STREAM") != std::string::npos;
  return status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED ||
         status.error_code() == grpc::UNKNOWN || is_reset;
}

// Such as "127.0.0.1:7717 (Connection refused)". gRPC nests its messages as "context: cause".
std::string AddressAndCause(const Link& link, const grpc::Status& status) {
  const std::string message = status.error_message();
  const size_t last = message.rfind(": ");
  return fmt::format("{} ({})", link.address,
                     last == std::string::npos ? message : message.substr(last + 2));
}

absl::Status CannotReach(std::string_view where) {
  return absl::UnavailableError(fmt::format("cannot reach a server at {}", where));
}

}  // namespace

Connection::Connection(Endpoint endpoint, const ConnectOptions& options)
    : endpoint_(std::move(endpoint)),
      traceparent_(MayBeTraceparent(options.traceparent) ? options.traceparent : ""),
      on_disconnect_(options.on_disconnect),
      on_reconnect_(options.on_reconnect),
      credentials_(CredentialsFor(endpoint_)),
      link_(Open(endpoint_.addresses.front())) {
  KeepGrpcUntilExit();
}

Link Connection::Open(const std::string& address) const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // It would capture loopback calls too.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Or it inherits an old backoff.
  // Despite its name, this is how long one try to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  // Pings find a server that vanished without closing its socket.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  arguments.SetInt("grpc.http2.ping_timeout_ms", kPingTimeoutMs);  // The same, in newer gRPC.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const auto channel = grpc::CreateCustomChannel(address, credentials_, arguments);
  return {address, channel, v1::TaskService::NewStub(channel)};
}

absl::StatusOr<Link> Connection::Dial() {
  std::unique_lock lock(mutex_);
  const grpc_connectivity_state state = link_.channel->GetState(/*try_to_connect=*/false);
  if (endpoint_.addresses.size() == 1) {
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) link_ = Open(link_.address);
  } else if (state != GRPC_CHANNEL_READY) {
    lock.unlock();
    ASSIGN_OR_RETURN(Link active, FindActiveServer());
    lock.lock();
    link_ = std::move(active);
  }
  return link_;
}

// A standby does not open its port. All are asked at once, so a silent host delays nothing.
absl::StatusOr<Link> Connection::FindActiveServer() const {
  grpc::CompletionQueue queue;
  std::deque<HealthCheck> checks;
  for (const std::string& address : endpoint_.addresses) checks.emplace_back(Open(address), queue);

  const HealthCheck* answered = nullptr;
  for (size_t ended = 0; ended < checks.size(); ++ended) {
    const HealthCheck& check = HealthCheck::AwaitNext(queue);
    if (answered != nullptr || !check.status.ok()) continue;
    answered = &check;
    for (HealthCheck& other : checks) other.context.TryCancel();
  }
  if (answered != nullptr) return answered->link;

  std::vector<std::string> causes(checks.size());
  std::ranges::transform(checks, causes.begin(), [](const HealthCheck& check) {
    return AddressAndCause(check.link, check.status);
  });
  return CannotReach(fmt::to_string(fmt::join(causes, " or ")));
}

void Connection::Authorize(grpc::ClientContext& context) const {
  if (!endpoint_.token.empty()) context.AddMetadata("authorization", "Bearer " + endpoint_.token);
  if (!traceparent_.empty()) context.AddMetadata("traceparent", traceparent_);
}

absl::Status Connection::Explain(const Link& link, const grpc::Status& status) {
  // A channel that was connected goes idle when it breaks.
  const grpc_connectivity_state state = link.channel->GetState(/*try_to_connect=*/false);
  if (!status.ok() && state != GRPC_CHANNEL_READY && state != GRPC_CHANNEL_IDLE) {
    return CannotReach(AddressAndCause(link, status));
  }
  NoteReached();
  if (IsLostServer(status)) {
    return absl::UnavailableError(
        fmt::format("{} is unavailable: {}", link.address, status.error_message()));
  }
  if (status.error_code() == grpc::UNAUTHENTICATED) {
    return absl::UnauthenticatedError(
        fmt::format("{} refused {}", link.address, endpoint_.token_origin));
  }
  if (status.error_code() == grpc::UNIMPLEMENTED && status.error_message().empty()) {
    return absl::UnimplementedError(fmt::format(
        "{} does not know this call; check that it is taskloopd, and up to date", link.address));
  }
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::StatusOr<bool> Connection::IsServing() {
  ASSIGN_OR_RETURN(const Link link, Dial());
  grpc::CompletionQueue queue;
  HealthCheck check(link, queue);
  HealthCheck::AwaitNext(queue);
  RETURN_IF_ERROR(Explain(link, check.status));
  return check.response.value() == HealthCheck::kServing;
}

std::string Connection::address() const {
  const std::lock_guard lock(mutex_);
  return link_.address;
}

void Reconnection::Heard() {
  const bool was_away = std::exchange(pause_, absl::ZeroDuration()) != absl::ZeroDuration();
  if (was_away && connection_.on_reconnect_) connection_.on_reconnect_();
}

bool Reconnection::Retry(const absl::Status& failure) {
  if (!absl::IsUnavailable(failure) || !connection_.reached()) return false;
  if (pause_ == absl::ZeroDuration() && connection_.on_disconnect_) {
    connection_.on_disconnect_(failure);
  }
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  absl::SleepFor(pause_);
  return true;
}

}  // namespace taskloop::client
