#include "server/rpc/rpc_server.h"

#include <chrono>
#include <optional>
#include <utility>

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "common/keep_grpc.h"
#include "common/net/listener.h"
#include "common/status_macros.h"
#include "server/rpc/health.h"
#include "server/rpc/reflection.h"
#include "server/rpc/services.h"
#include "server/rpc/switchboard.h"

namespace taskloop::server {
namespace {

// How long a client that has stopped reading can hold up the exit.
constexpr std::chrono::seconds kTimeToFlushStreams(1);
// gRPC waits for each client to answer its goodbye, which an idle one may never do.
constexpr std::chrono::milliseconds kTimeToSayGoodbye(100);
// For what the budget cannot hold back: the first 64 KiB of each call, the message that each worker
// may send at any time, and the rest of a request that is too long. Past it, gRPC resets streams.
constexpr size_t kMostHeldByGrpc = 352 * kMiB;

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

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMostHeldByGrpc));
  // The probe would let each call send megabytes that nobody has asked for. Without it, a client
  // sends 64 KiB, and the rest when its request is being read.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, static_cast<int>(kMiB));
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);  // See wire.cc.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
  // A peer that stops answering is dropped within the sum of these two.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  builder.AddChannelArgument("grpc.http2.ping_timeout_ms", 15'000);  // The same, in newer gRPC.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Clients may ping as often as they like.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

class GrpcServer final : public RpcServer {
 public:
  explicit GrpcServer(Backend backend)
      : calls_(loop_, backend.tokens, budget_), door_(std::move(backend), calls_), health_(door_) {
    AddServices(door_);
    AddReflection(door_);
  }

  absl::Status Bind(const std::vector<std::string>& addresses, const TlsFiles& tls) {
    KeepGrpcUntilExit();
    grpc::ServerBuilder builder;
    Configure(builder);
    for (const std::string& address : addresses) {
      Port& port = ports_.emplace_back();
      ASSIGN_OR_RETURN(port.listener, Listener::Bind(address, "--listen"));
      port.acceptor = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
          CredentialsFor(address.starts_with(kUnixAddressPrefix) ? TlsFiles{} : tls));
    }
    switchboard_.emplace(builder, [this](Rpc& rpc) { door_.Receive(rpc); });
    server_ = builder.BuildAndStart();
    if (!server_) return absl::InternalError("cannot start gRPC");
    switchboard_->Start();
    return absl::OkStatus();
  }

  void Open() override {
    for (const Port& port : ports_) {
      port.listener->Start(loop_, door_.backend().spare_descriptors,
                           [this, &acceptor = *port.acceptor](int listener, UniqueFd connection) {
                             calls_.flood_guard().OnConnection(connection.get());
                             Acceptor::NewConnectionParameters accepted{listener,
                                                                        connection.Release()};
                             acceptor.HandleNewConnection(&accepted);
                           });
    }
  }

  std::shared_ptr<grpc::Channel> InProcessChannel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }

  void SetServing(bool serving) override { health_.SetServing(serving); }

  void Stop() override {
    calls_.CloseStreams(kTimeToFlushStreams);
    for (const Port& port : ports_) port.listener->Close();
    server_->Shutdown(std::chrono::system_clock::now() + kTimeToSayGoodbye);
    switchboard_->Join();
    for (EventLoop* loop : {&loop_, &request_loop_}) {
      loop->ShutdownGracefully(absl::ZeroDuration()).Wait().IgnoreError();
    }
  }

 private:
  using Acceptor = grpc::experimental::ExternalConnectionAcceptor;
  struct Port {
    std::unique_ptr<Listener> listener;
    std::unique_ptr<Acceptor> acceptor;
  };

  EventLoop loop_{{.name = "connections"}};
  // It parses the requests that are long or have had to wait.
  EventLoop request_loop_{{.name = "requests", .stall_threshold = absl::Seconds(5)}};
  Budget budget_{request_loop_};
  OpenCalls calls_;
  FrontDoor door_;
  Health health_;
  std::vector<Port> ports_;
  std::optional<Switchboard> switchboard_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Listen(
    const std::vector<std::string>& addresses, const TlsFiles& tls, Backend backend) {
  auto server = std::make_unique<GrpcServer>(std::move(backend));
  RETURN_IF_ERROR(server->Bind(addresses, tls));
  return server;
}

}  // namespace taskloop::server
