#include "server/daemon/server.h"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>
#include <spdlog/spdlog.h>

#include "common/status_macros.h"
#include "common/version.h"
#include "core/process/time_slice.h"
#include "server/daemon/restart.h"
#include "server/engine/shutdown.h"
#include "server/store/postgres/postgres_store.h"
#include "server/store/postgres/url.h"
#include "server/store/sqlite/sqlite_store.h"

namespace taskloop::server {
namespace {

constexpr int kStoreConnections = 4;  // For commits, lookups, replays and scans.

// These block on the store as their job, so only a very long round is news.
EventLoop::Options StoreLoop(const char* name, absl::Duration stall_threshold = absl::Seconds(5)) {
  return {.name = name, .io = EventLoop::Io::kNone, .stall_threshold = stall_threshold};
}

// The store and the loops need a few, and so does each command and HTTP call.
int SpareDescriptors(const Options& options) {
  const int64_t wanted = 128 + 4 * int64_t{options.loops} + 8 * int64_t{options.max_commands} +
                         2 * int64_t{options.max_http_calls};
  return static_cast<int>(std::min<int64_t>(wanted, INT32_MAX));
}

}  // namespace

Server::Server(Options options, char** argv)
    : options_(std::move(options)),
      argv_(argv),
      tls_{options_.tls_cert, options_.tls_key, options_.tls_client_ca},
      allowed_hosts_(options_.http_allow_hosts),
      http_(allowed_hosts_,
            options_.http_deny_private ? PrivateAddresses::kDeny : PrivateAddresses::kAllow),
      queue_loops_(options_.loops, {.name = "queues"}),
      control_loop_({.name = "control"}),
      write_loop_(StoreLoop("store-write")),
      lookup_loop_(StoreLoop("store-lookup")),
      replay_loop_(StoreLoop("store-replay")),
      scan_loop_(StoreLoop("store-scan")),
      backup_loop_(StoreLoop("store-backup", absl::Hours(1))) {}

absl::Status Server::Prepare() {
  // gRPC would start with bad files, and fail each handshake.
  RETURN_IF_ERROR(LoadTlsFiles(tls_).status());
  ASSIGN_OR_RETURN(DataDirectory directory, DataDirectory::Open(options_.data_dir));
  data_directory_.emplace(std::move(directory));
  ASSIGN_OR_RETURN(const std::string token, data_directory_->LoadToken(options_));
  tokens_.emplace(token);
  RETURN_IF_ERROR(LoadTokensFile());
  // This waits until the commands of the last server are gone.
  ASSIGN_OR_RETURN(processes_,
                   ProcessPool::Create({.lock_file = data_directory_->path() / "commands.lock",
                                        .run_as = options_.run_as}));
  commands_.emplace(*processes_);
  RETURN_IF_ERROR(options_.store.empty() ? OpenSqlite() : OpenPostgres());
  if (!options_.metrics_listen.empty()) {
    metrics_ = Metrics::Create();
    RETURN_IF_ERROR(metrics_->Listen(options_.metrics_listen));
  }
  RETURN_IF_ERROR(RestoreEngine());
  return Listen();
}

absl::Status Server::Run() {
  Post(write_loop_, [] { AskForShortTimeSlices(); });
  for (size_t i = 0; i < queue_loops_.size(); ++i)
    Post(queue_loops_[i], [] { AskForShortTimeSlices(); });
  engine_->Start();
  if (metrics_) metrics_->Start(*engine_, Loops());
  rpc_->Open();
  http_port_.Open(rpc_->InProcessChannel(), *tokens_, SpareDescriptors(options_));
  started_.count_down();
  spdlog::info("taskloopd {} is listening on {}, with its data in {}", Version(),
               absl::StrJoin(options_.listen, " and "),
               lease_ ? postgres::DescribeUrl(options_.store) : data_directory_->path().string());
  if (!options_.http_listen.empty()) {
    spdlog::info("the dashboard and the HTTP API are at {}", http_port_.url());
  }

  absl::Status status = shut_down_.get_future().get();
  http_port_.StopCalling();
  rpc_->Stop();
  http_port_.Close();
  if (metrics_) metrics_->Stop();
  StopLoops();
  lease_.reset();
  if (status.ok()) spdlog::info("shut down");
  return status;
}

void Server::RequestShutdown() {
  was_asked_to_stop_ = true;
  started_.wait();
  engine_->shutdown().Request({.timeout = options_.shutdown_timeout}, nullptr);
}

void Server::ReloadTokens() {
  if (options_.tokens.empty()) return;
  if (const absl::Status status = LoadTokensFile(); !status.ok()) {
    return spdlog::error("{}; the earlier tokens stay in force", std::string(status.message()));
  }
  spdlog::info("reloaded {}", options_.tokens.string());
}

absl::Status Server::LoadTokensFile() {
  if (options_.tokens.empty()) return absl::OkStatus();
  return tokens_->Load(options_.tokens, !options_.http_allow_hosts.empty());
}

absl::Status Server::OpenSqlite() {
  const std::filesystem::path path = data_directory_->path() / kStoreFileName;
  auto stores = OpenSqliteStore(path, kStoreConnections, options_.max_output);
  if (!stores.ok()) return StoreError("open", stores.status());
  stores_ = *std::move(stores);
  backups_.emplace(backup_loop_, path);
  return absl::OkStatus();
}

absl::Status Server::OpenPostgres() {
  if (HasRestarted()) spdlog::warn("could not keep the lease, so stopped all commands and calls");
  if (options_.token.empty() && options_.token_file.empty()) {
    spdlog::info("the token is from the data directory; give any standby the same one");
  }
  lease_.emplace(options_.store, data_directory_->Identity(), options_.lease,
                 [this] { StepDown(); });
  const absl::StatusOr<int64_t> epoch = lease_->Acquire();
  if (!epoch.ok()) return StoreError("open", epoch.status());
  has_had_lease_ = true;
  auto stores = OpenPostgresStore(
      {options_.store, *epoch, options_.max_output, std::max(kUsualPatience, options_.lease)},
      kStoreConnections);
  if (!stores.ok()) return StoreError("open", stores.status());
  stores_ = *std::move(stores);
  return absl::OkStatus();
}

// A database that has given this server the lease is the right one, and is worth waiting for.
absl::Status Server::StoreError(const char* action, const absl::Status& cause) {
  const std::string store = lease_ ? "in " + postgres::DescribeUrl(options_.store)
                                   : (data_directory_->path() / kStoreFileName).string();
  const std::string message =
      absl::StrCat("cannot ", action, " the store ", store, ": ", cause.message());
  if (!has_had_lease_ || !absl::IsUnavailable(cause)) return {cause.code(), message};
  spdlog::error("{}", message);
  lease_.reset();
  absl::SleepFor(absl::Seconds(1));  // A standby gets the first chance.
  StepDown();
}

void Server::StepDown() {
  if (was_asked_to_stop_ || (started_.try_wait() && engine_->shutdown().has_begun())) {
    std::_Exit(EXIT_FAILURE);
  }
  Restart(argv_);
}

void Server::SendBackup(const BackupSender::Chunks& sink) {
  if (backups_) return backups_->Send(sink);
  sink->Finish(absl::FailedPreconditionError(
      "the store is in PostgreSQL; back it up with that database's tools, such as pg_dump"));
}

absl::Status Server::RestoreEngine() {
  Environment environment{
      .control_loop = control_loop_,
      .writer = {write_loop_, *stores_[0]},
      .lookups = {lookup_loop_, *stores_[1]},
      .replays = {replay_loop_, *stores_[2]},
      .scans = {scan_loop_, *stores_[3]},
      .clock = clock_,
      .commands = *commands_,
      .http = http_,
      .redact_url = UrlForDisplay,
      .public_url = options_.public_url,
      .seed = std::random_device()(),
      .meters = metrics_ ? metrics_->meters() : Meters(),
      .on_serving_change =
          [this](bool serving) {
            if (rpc_) rpc_->SetServing(serving);
          },
      .on_shut_down = [this](absl::Status status) { shut_down_.set_value(std::move(status)); }};
  for (size_t i = 0; i < queue_loops_.size(); ++i)
    environment.queue_loops.push_back(&queue_loops_[i]);
  engine_.emplace(std::move(environment), options_);
  const absl::Status status = engine_->Restore();
  return status.ok() ? status : StoreError("read", status);
}

absl::Status Server::Listen() {
  if (!options_.http_listen.empty()) RETURN_IF_ERROR(http_port_.Bind(options_.http_listen, tls_));
  const std::vector<EventLoop*> loops = Loops();
  ASSIGN_OR_RETURN(
      rpc_, RpcServer::Listen(options_.listen, tls_,
                              {.engine = *engine_,
                               .tokens = *tokens_,
                               .allowed_hosts = allowed_hosts_,
                               .loops = {loops.begin(), loops.end()},
                               .shutdown_timeout = options_.shutdown_timeout,
                               .spare_descriptors = SpareDescriptors(options_),
                               .send_backup = [this](const auto& sink) { SendBackup(sink); }}));
  rpc_->SetServing(engine_->gate().is_serving());
  return absl::OkStatus();
}

std::vector<EventLoop*> Server::Loops() {
  std::vector<EventLoop*> loops(queue_loops_.size());
  for (size_t i = 0; i < loops.size(); ++i) loops[i] = &queue_loops_[i];
  loops.insert(loops.end(),
               {&control_loop_, &write_loop_, &lookup_loop_, &replay_loop_, &scan_loop_});
  return loops;
}

void Server::StopLoops() {
  for (size_t i = 0; i < queue_loops_.size(); ++i) {
    Post(queue_loops_[i], [this, &loop = queue_loops_[i]] { http_.CloseInLoop(loop); });
  }
  std::vector<EventLoop*> loops = Loops();
  loops.push_back(&backup_loop_);
  for (EventLoop* loop : loops) loop->ShutdownGracefully(absl::ZeroDuration()).Wait().IgnoreError();
}

}  // namespace taskloop::server
