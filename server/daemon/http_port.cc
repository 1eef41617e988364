#include "server/daemon/http_port.h"

#include <utility>

#include <absl/time/clock.h>
#include <fmt/format.h>

#include "common/status_macros.h"

namespace taskloop::server {
namespace {

class InProcess final : public gateway::Upstream {
 public:
  InProcess(std::shared_ptr<grpc::Channel> channel, const Tokens& tokens)
      : channel_(std::move(channel)), tokens_(tokens) {}

  bool is_in_process() const override { return true; }

  absl::Status Authenticate(std::string_view authorization) const override {
    return tokens_.Authenticate(authorization).status();
  }

  absl::StatusOr<Line> Dial(const std::string& authorization) override {
    return Line{.channel = channel_, .authorization = authorization};
  }

 private:
  const std::shared_ptr<grpc::Channel> channel_;
  const Tokens& tokens_;
};

}  // namespace

absl::Status HttpPort::Bind(const std::string& address, const TlsFiles& tls) {
  ASSIGN_OR_RETURN(listener_, Listener::Bind(address, "--http-listen"));
  tls_files_ = tls;
  ASSIGN_OR_RETURN(tls_, LoadTlsFiles(tls));
  url_ = fmt::format("{}://{}:{}/", tls_ ? "https" : "http", address.substr(0, address.rfind(':')),
                     listener_->port());
  return absl::OkStatus();
}

void HttpPort::Open(std::shared_ptr<grpc::Channel> channel, const Tokens& tokens,
                    int spare_descriptors) {
  if (!listener_) return;
  gateway_ =
      gateway::Gateway::Start({.listener = std::move(listener_),
                               .spare_descriptors = spare_descriptors,
                               .upstream = std::make_unique<InProcess>(std::move(channel), tokens),
                               .tls = [this] { return FreshTlsContext(); }});
}

void HttpPort::StopCalling() {
  if (gateway_) gateway_->StopCalling();
}

// While the files do not fit together, as halfway through a renewal, the old ones stay in use.
SSL_CTX* HttpPort::FreshTlsContext() {
  const absl::Time now = absl::Now();
  if (absl::AbsDuration(now - tls_load_time_) >= absl::Seconds(kCertificateReloadSeconds)) {
    tls_load_time_ = now;
    tls_ = LoadTlsFiles(tls_files_).value_or(tls_);
  }
  return tls_.get();
}

}  // namespace taskloop::server
