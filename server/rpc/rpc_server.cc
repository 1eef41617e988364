#include "server/rpc/rpc_server.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <utility>

#include <absl/strings/str_join.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "common/keep_grpc.h"
#include "health.pb.h"
#include "server/rpc/keep_awake.h"
#include "server/rpc/services.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop::server {
namespace {

constexpr int kMaxRequestBytes = 16 * 1024 * 1024;
constexpr int kCertificateReloadSeconds = 3;
// How long a client that has stopped reading can hold up the exit.
constexpr std::chrono::seconds kTimeToFlushStreams(1);
// gRPC waits for each client to answer its goodbye, which an idle one may never do.
constexpr std::chrono::milliseconds kTimeToSayGoodbye(100);
constexpr std::string_view kUnixScheme = "unix:";

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const TlsFiles& tls) {
  if (tls.cert.empty()) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          tls.key, tls.cert, tls.client_ca, kCertificateReloadSeconds));
  options.watch_identity_key_cert_pairs();
  if (!tls.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

// gRPC would take the path from its owner without a word.
bool IsUnixSocketInUse(const std::string& address) {
  sockaddr_un path{.sun_family = AF_UNIX};
  address.copy(path.sun_path, sizeof path.sun_path - 1, kUnixScheme.size());
  const UniqueFd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return connect(probe.get(), reinterpret_cast<sockaddr*>(&path), sizeof path) == 0;
}

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or two servers would share a port.
  // A peer that stops answering is dropped within the sum of these two.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Clients may ping as often as they like.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

class GrpcServer final : public RpcServer {
 public:
  explicit GrpcServer(Backend backend)
      : door_(std::move(backend)), services_(MakeServices(door_)) {}

  absl::Status Bind(const std::vector<std::string>& addresses, const TlsFiles& tls) {
    KeepGrpcUntilExit();
    grpc::EnableDefaultHealthCheckService(true);
    grpc::health::v1::HealthCheckRequest::descriptor();  // Links it in, for reflection.
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    Configure(builder);
    for (const std::string& address : addresses) {
      const bool is_unix = address.starts_with(kUnixScheme);
      if (is_unix && IsUnixSocketInUse(address)) {
        return absl::UnavailableError("cannot listen on " + address +
                                      ": another program is using it");
      }
      builder.AddListeningPort(address, CredentialsFor(is_unix ? TlsFiles{} : tls));
    }
    for (const std::unique_ptr<grpc::Service>& service : services_)
      builder.RegisterService(service.get());
    server_ = builder.BuildAndStart();
    if (!server_) {
      return absl::UnavailableError(
          "cannot listen on " + absl::StrJoin(addresses, " and ") +
          ": it is in use or not available here; choose another with --listen");
    }
    keep_awake_ = KeepAwake(*server_);
    return absl::OkStatus();
  }

  void Open() override { door_.Open(); }

  void SetServing(bool serving) override {
    for (const char* name : {"", "taskloop.v1.TaskService"}) {
      server_->GetHealthCheckService()->SetServingStatus(name, serving);
    }
  }

  void Stop() override {
    keep_awake_ = {};
    door_.streams().CloseAll(kTimeToFlushStreams);
    server_->Shutdown(std::chrono::system_clock::now() + kTimeToSayGoodbye);
  }

 private:
  FrontDoor door_;
  const std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
  std::jthread keep_awake_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Listen(
    const std::vector<std::string>& addresses, const TlsFiles& tls, Backend backend) {
  auto server = std::make_unique<GrpcServer>(std::move(backend));
  RETURN_IF_ERROR(server->Bind(addresses, tls));
  return server;
}

}  // namespace taskloop::server
