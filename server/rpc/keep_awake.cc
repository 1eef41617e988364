#include "server/rpc/keep_awake.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include <absl/synchronization/notification.h>
#include <grpcpp/generic/generic_stub.h>

#include "health.pb.h"

namespace taskloop::server {
namespace {

namespace health = grpc::health::v1;
using HealthStub =
    grpc::TemplatedGenericStub<health::HealthCheckRequest, health::HealthCheckResponse>;

constexpr std::chrono::milliseconds kTimeBetweenChecks(900);

void CheckHealth(HealthStub& stub) {
  grpc::ClientContext context;
  const health::HealthCheckRequest request;
  health::HealthCheckResponse response;
  absl::Notification answered;
  stub.UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &request, &response,
                 [&](const grpc::Status&) { answered.Notify(); });
  answered.WaitForNotification();
}

}  // namespace

std::jthread KeepAwake(grpc::Server& server) {
  return std::jthread([channel = server.InProcessChannel({})](const std::stop_token& stop) {
    HealthStub stub(channel);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, kTimeBetweenChecks, [&] { return stop.stop_requested(); }))
      CheckHealth(stub);
  });
}

}  // namespace taskloop::server
