#include "client/work_session.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "client/connection.h"
#include "common/proto_time.h"
#include "common/random_id.h"
#include "common/status_macros.h"
#include "common/utf8.h"
#include "taskloop/v1/worker_service.grpc.pb.h"

namespace taskloop::client {
namespace {

constexpr size_t kMostMessageBytes = 1024;
constexpr size_t kMostSuspensionBytes = 12 * 1024 * 1024;  // The request that it joins still fits.

std::string DefaultWorkerName() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return ValidUtf8(fmt::format("{}:{}", host.data(), getpid()));
}

// A report that the server cannot parse would break every stream that it was resent on.
void MakeSendable(v1::Completion& completion) {
  const auto fail_for_good = [&](const std::string& message) {
    completion.mutable_failure()->set_message(message);
    completion.mutable_failure()->set_permanent(true);
  };
  if (completion.result().size() > WorkSession::kMostResultBytes) {
    fail_for_good(fmt::format("the result is over the limit of {} bytes (1 MiB)",
                              WorkSession::kMostResultBytes));
  } else if (completion.has_suspension()) {
    const std::string bytes = completion.suspension().SerializeAsString();
    if (bytes.size() > kMostSuspensionBytes) {
      fail_for_good("the children's tasks are together over the limit of 12 MiB");
    } else if (!v1::Suspension().ParseFromString(bytes)) {
      fail_for_good("a child's task holds text that is not UTF-8");
    }
  } else if (completion.has_failure()) {
    v1::Failure& failure = *completion.mutable_failure();
    failure.set_message(ValidUtf8(failure.message(), kMostMessageBytes));
  }
}

// One arena for all its tasks, since the threads that perform them would otherwise free, piece by
// piece, what this one has allocated.
std::shared_ptr<v1::WorkResponse> NewResponse() {
  const auto arena = std::make_shared<google::protobuf::Arena>();
  return {arena, v1::WorkResponse::default_instance().New(arena.get())};
}

}  // namespace

// Keeps gRPC out of the header.
class WorkSession::Stream {
 public:
  Stream(const Connection& connection, const Link& link) : stub_(link.channel) {
    connection.Authorize(context_);
    call_ = stub_.Work(&context_);
  }

  grpc::ClientReaderWriter<v1::WorkRequest, v1::WorkResponse>* operator->() { return call_.get(); }

 private:
  v1::WorkerService::Stub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::WorkRequest, v1::WorkResponse>> call_;
};

WorkSession::WorkSession(const Client& client, const WorkerOptions& options)
    : connection_(client.connection_) {
  hello_.set_queue(options.queue);
  hello_.set_name(options.name.empty() ? DefaultWorkerName() : options.name);
  hello_.set_slots(options.slots);
  *hello_.mutable_reconnect_grace() = ToProto(options.reconnect_grace);
  hello_.mutable_resources()->insert(options.resources.begin(), options.resources.end());
  hello_.mutable_gpus()->Assign(options.gpus.begin(), options.gpus.end());
  hello_.set_instance_id(RandomId());
  // The outbox holds an assignment before anything performs it, and until its end is on disk.
  hello_.set_claims_are_complete(true);
}

absl::Status WorkSession::Run(const v1::Hello& offer, const Listener& listener) {
  hello_.MergeFrom(offer);
  Reconnection reconnection(*connection_);
  absl::Status result;
  while (!HasNothingLeftToSay()) {
    const absl::Status end = RunStream(reconnection, listener);
    if (HasNothingLeftToSay() || reconnection.Retry(end)) continue;
    result = end;
    break;
  }
  Leave();
  return result;
}

absl::Status WorkSession::RunStream(Reconnection& reconnection, const Listener& listener) {
  ASSIGN_OR_RETURN(const Link link, connection_->Dial());
  Stream stream(*connection_, link);
  std::unique_lock lock(mutex_);
  const v1::WorkRequest first = outbox_.Open(hello_);
  lock.unlock();
  stream->Write(first);
  {
    const std::jthread writer([&](const std::stop_token& ended) { WriteReports(ended, stream); });
    for (auto response = NewResponse(); stream->Read(response.get()); response = NewResponse()) {
      connection_->NoteReached();
      reconnection.Heard();
      Accept(*response);
      listener(response);
    }
  }
  return connection_->Explain(link, stream->Finish());
}

void WorkSession::Accept(const v1::WorkResponse& response) {
  std::vector<std::shared_ptr<std::condition_variable>> saved;
  Update([&] {
    outbox_.Acknowledge(response.acknowledged());
    for (; !savers_.empty() && savers_.front().count <= outbox_.saved(); savers_.pop_front()) {
      saved.push_back(std::move(savers_.front().wake));
    }
    for (const v1::Assignment& assigned : response.assignments())
      outbox_.Hold(KeyOf(assigned.id()));
  });
  for (const auto& saver : saved) saver->notify_one();
  room_.notify_all();
}

void WorkSession::WriteReports(const std::stop_token& stream_ended, Stream& stream) {
  const std::stop_callback wake(stream_ended, [this] {
    const std::lock_guard lock(mutex_);
    unsent_.notify_one();
  });
  while (true) {
    std::unique_lock lock(mutex_);
    unsent_.wait(lock,
                 [&] { return stream_ended.stop_requested() || left_ || outbox_.HasUnsent(); });
    if (stream_ended.stop_requested() || !outbox_.HasUnsent()) break;
    const std::shared_ptr<const v1::WorkRequest> request = outbox_.Take();
    lock.unlock();
    if (!stream->Write(*request)) return;
  }
  stream->WritesDone();
}

bool WorkSession::HasNothingLeftToSay() const {
  const std::lock_guard lock(mutex_);
  return left_ || outbox_.drained();
}

template <typename Change>
void WorkSession::Update(Change change) {
  std::unique_lock lock(mutex_);
  if (left_) return;
  const bool writer_had_work = outbox_.HasUnsent();
  change();
  const bool wake = !writer_had_work && outbox_.HasUnsent();
  lock.unlock();
  if (wake) unsent_.notify_one();
}

void WorkSession::AddOutput(AttemptKey key, v1::Output::Stream stream, std::string_view data) {
  Update([&] { outbox_.AddOutput(key, stream, data); });
}

void WorkSession::SetProgress(AttemptKey key, double fraction, std::string_view message) {
  v1::Progress progress;
  progress.set_fraction(std::isnan(fraction) ? 0 : std::clamp(fraction, 0.0, 1.0));
  progress.set_message(ValidUtf8(message, kMostMessageBytes));
  Update([&] { outbox_.SetProgress(key, std::move(progress)); });
}

void WorkSession::Complete(AttemptKey key, v1::Completion completion) {
  MakeSendable(completion);
  Update([&] { outbox_.Complete(key, std::move(completion)); });
}

bool WorkSession::Save(AttemptKey key, v1::Checkpoint checkpoint, const std::stop_token& stop) {
  Saver saver{.wake = std::make_shared<std::condition_variable>()};
  Update([&] {
    saver.count = outbox_.AddCheckpoint(key, std::move(checkpoint));
    savers_.push_back(saver);
  });
  const std::stop_callback wake(stop, [&] {
    const std::lock_guard lock(mutex_);
    saver.wake->notify_one();
  });
  std::unique_lock lock(mutex_);
  saver.wake->wait(
      lock, [&] { return left_ || stop.stop_requested() || outbox_.saved() >= saver.count; });
  return !left_ && !stop.stop_requested();
}

bool WorkSession::full() const {
  const std::lock_guard lock(mutex_);
  return !left_ && outbox_.full();
}

void WorkSession::AwaitRoom() {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [this] { return left_ || !outbox_.full(); });
}

void WorkSession::Drain() {
  Update([this] { outbox_.Drain(); });
}

void WorkSession::Leave() {
  const std::lock_guard lock(mutex_);
  left_ = true;
  unsent_.notify_one();
  room_.notify_all();
  for (const Saver& saver : savers_) saver.wake->notify_one();
}

}  // namespace taskloop::client
