#include "gateway/calls.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include <absl/functional/any_invocable.h>
#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <grpc/grpc.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

namespace taskloop::gateway {
namespace {

constexpr size_t kLongestTraceparent = 512;

grpc::ByteBuffer Lend(std::shared_ptr<const std::string> bytes) {
  using Owner = std::shared_ptr<const std::string>;
  auto* owner = new Owner(std::move(bytes));
  const grpc::Slice slice(
      const_cast<char*>((*owner)->data()), (*owner)->size(),
      [](void* held) { delete static_cast<Owner*>(held); }, owner);
  return {&slice, 1};
}

std::string Flatten(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  std::string bytes;
  if (!buffer.Dump(&slices).ok()) return bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) {
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  return bytes;
}

// A second thread that polled the server's sockets would pass their events to the first.
grpc_completion_queue* NewQueue(bool needs_network) {
  const grpc_completion_queue_attributes attributes{
      GRPC_CQ_CURRENT_VERSION, GRPC_CQ_NEXT,
      needs_network ? GRPC_CQ_DEFAULT_POLLING : GRPC_CQ_NON_POLLING};
  return grpc_completion_queue_create(grpc_completion_queue_factory_lookup(&attributes),
                                      &attributes, nullptr);
}

}  // namespace

// A completion queue, whose events are handled on the loop.
class Calls::Events {
 public:
  using Handler = absl::AnyInvocable<void(bool ok)>;

  Events(EventLoop& loop, bool needs_network) : loop_(loop), queue_(NewQueue(needs_network)) {}
  ~Events() { queue_.Shutdown(); }

  grpc::CompletionQueue* queue() { return &queue_; }
  static void* Tag(Handler handler) { return new Handler(std::move(handler)); }

 private:
  void PassOn() {
    pthread_setname_np(pthread_self(), "http-grpc");
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      std::unique_ptr<Handler> handler(static_cast<Handler*>(tag));
      loop_.Execute([handler = std::move(handler), ok] { (*handler)(ok); }).IgnoreError();
    }
  }

  EventLoop& loop_;
  grpc::CompletionQueue queue_;
  std::jthread thread_{[this] { PassOn(); }};
};

// It owns itself until it has ended.
class Calls::Call final : public std::enable_shared_from_this<Call> {
 public:
  Call(Calls& calls, Outgoing outgoing, OnMessage on_message, OnEnd on_end)
      : calls_(calls),
        outgoing_(std::move(outgoing)),
        on_message_(std::move(on_message)),
        on_end_(std::move(on_end)) {}

  void Open(std::string_view traceparent) {
    self_ = shared_from_this();
    ++calls_.open_;
    // The server judges it. This only keeps out what gRPC would refuse to send.
    if (!traceparent.empty() && traceparent.size() <= kLongestTraceparent &&
        std::ranges::all_of(traceparent, absl::ascii_isgraph)) {
      context_.AddMetadata("traceparent", std::string(traceparent));
    }
    if (outgoing_.timeout != absl::InfiniteDuration()) {
      context_.set_deadline(absl::ToChronoTime(absl::Now() + outgoing_.timeout));
    }
    calls_.dial_loop_.Execute([this] { Dial(); }).IgnoreError();
  }

  void Cancel() {
    is_cancelled_ = true;
    if (!line_.channel) return;
    context_.TryCancel();
    if (std::exchange(is_paused_, false)) Finish();
  }

 private:
  void Dial() {
    absl::StatusOr<Upstream::Line> line = absl::CancelledError();
    if (!is_cancelled_) line = calls_.upstream_.Dial(outgoing_.authorization);
    calls_.loop_
        .Execute([this, line = std::move(line)] { line.ok() ? Start(*line) : End(line.status()); })
        .IgnoreError();
  }

  void Start(Upstream::Line line) {
    if (is_cancelled_) return End(absl::CancelledError());
    if (calls_.is_closed_) return End(absl::UnavailableError("the server has shut down"));
    line_ = std::move(line);
    if (!line_.authorization.empty()) context_.AddMetadata("authorization", line_.authorization);
    context_.set_initial_metadata_corked(true);  // So it leaves with the request, and has no event.
    stream_ = grpc::GenericStub(line_.channel)
                  .PrepareCall(&context_, outgoing_.method, calls_.events_->queue());
    stream_->StartCall(nullptr);
    stream_->WriteLast(Lend(std::move(outgoing_.request)), {},
                       Events::Tag([self = self_](bool) {}));
    Read();
  }

  void Read() {
    stream_->Read(&message_, Events::Tag([this](bool ok) { OnReadDone(ok); }));
  }

  void OnReadDone(bool ok) {
    if (!ok || is_cancelled_) return Finish();
    is_paused_ = true;
    std::string message = Flatten(message_);
    message_.Clear();
    on_message_(std::move(message), [self = self_] {
      if (std::exchange(self->is_paused_, false)) self->Read();
    });
  }

  void Finish() {
    stream_->Finish(&status_, Events::Tag([this](bool) { End(Explain(status_)); }));
  }

  // The client is told nothing of its own cancelling, so any other comes from the server's end.
  absl::Status Explain(const grpc::Status& status) const {
    if (line_.explain) return line_.explain(status);
    if (status.error_code() == grpc::CANCELLED) {
      return absl::UnavailableError("the server has dropped the call");
    }
    return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  }

  void End(const absl::Status& status) {
    const std::shared_ptr<Call> last = std::move(self_);
    --calls_.open_;
    if (!is_cancelled_) on_end_(status);
  }

  Calls& calls_;
  Outgoing outgoing_;
  const OnMessage on_message_;
  const OnEnd on_end_;
  std::shared_ptr<Call> self_;
  Upstream::Line line_;  // Set once it has started.
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer message_;
  grpc::Status status_;
  bool is_paused_ = false;
  std::atomic<bool> is_cancelled_ = false;
};

Calls::Calls(EventLoop& loop, Upstream& upstream)
    : loop_(loop),
      upstream_(upstream),
      events_(std::make_unique<Events>(loop, !upstream.is_in_process())) {}

Calls::~Calls() = default;

void Calls::Follow(const Client& client, Outgoing call, OnMessage on_message, OnEnd on_end) {
  if (client->is_closed()) return;
  const auto open =
      std::make_shared<Call>(*this, std::move(call), std::move(on_message), std::move(on_end));
  client->OnHangUp([weak = std::weak_ptr(open)] {
    if (const std::shared_ptr<Call> left = weak.lock()) left->Cancel();
  });
  open->Open(client->request().Header("traceparent"));
}

void Calls::Ask(const Client& client, Outgoing call,
                std::function<void(absl::StatusOr<std::string>)> on_reply) {
  const auto reply = std::make_shared<std::string>();
  Follow(
      client, std::move(call),
      [reply](std::string message, const std::function<void()>& read_on) {
        *reply = std::move(message);
        read_on();
      },
      [reply, on_reply = std::move(on_reply)](const absl::Status& status) {
        status.ok() ? on_reply(std::move(*reply)) : on_reply(status);
      });
}

}  // namespace taskloop::gateway
