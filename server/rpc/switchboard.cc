#include "server/rpc/switchboard.h"

#include <pthread.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace taskloop::server {
namespace {

constexpr unsigned kMostThreads = 16;

}  // namespace

void Rpc::Read(grpc::ByteBuffer& message) {
  ++events_due_;
  stream_.Read(&message, &read_);
}

void Rpc::Write(const grpc::ByteBuffer& message) {
  ++events_due_;
  stream_.Write(message, &written_);
}

void Rpc::WriteAndFinish(const grpc::ByteBuffer& message) {
  stream_.WriteAndFinish(message, {}, grpc::Status::OK, &finished_);
}

void Rpc::Finish(const grpc::Status& status) { stream_.Finish(status, &finished_); }

bool Rpc::OnEvent(Event event, bool ok) {
  if (event == Event::kRead) listener_->OnReadDone(ok);
  if (event == Event::kWritten) listener_->OnWriteDone(ok);
  // One thread can hear that it is over while another is still answering it.
  if ((event == Event::kArrived || event == Event::kOver) && has_arrived_or_ended_.exchange(true)) {
    if (listener_ != nullptr && context_.IsCancelled()) listener_->OnCancel();
  }
  if (--events_due_ > 0) return false;
  if (listener_ != nullptr) listener_->OnDone();
  return true;
}

Switchboard::Switchboard(grpc::ServerBuilder& builder, Answer answer)
    : answer_(std::move(answer)), queue_(builder.AddCompletionQueue()) {
  builder.RegisterAsyncGenericService(&service_);
  // Newer versions would drop some of a burst of calls before we had seen them.
  builder.AddChannelArgument("grpc.server.max_pending_requests", INT_MAX);
  builder.AddChannelArgument("grpc.server.max_pending_requests_hard_limit", INT_MAX);
}

void Switchboard::Start() {
  threads_.resize(std::clamp(std::thread::hardware_concurrency() / 2, 1U, kMostThreads));
  for (std::jthread& thread : threads_) {
    AwaitCall();
    thread = std::jthread([this] { Serve(); });
  }
}

void Switchboard::Join() {
  if (threads_.empty()) return;
  Release();
  threads_.clear();
}

void Switchboard::AwaitCall() {
  ++users_;
  auto* rpc = new Rpc;
  rpc->context_.AsyncNotifyWhenDone(&rpc->over_);
  service_.RequestCall(&rpc->context_, &rpc->stream_, queue_.get(), queue_.get(), &rpc->arrived_);
}

void Switchboard::Serve() {
  pthread_setname_np(pthread_self(), "grpc");
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
    const auto [rpc, event] = *static_cast<Rpc::Tag*>(tag);
    if (event == Rpc::Event::kArrived && ok) {
      answer_(*rpc);
      AwaitCall();
    }
    const bool never_came = event == Rpc::Event::kArrived && !ok;
    if (!never_came && !rpc->OnEvent(event, ok)) continue;
    delete rpc;
    Release();
  }
}

void Switchboard::Release() {
  if (--users_ == 0) queue_->Shutdown();
}

}  // namespace taskloop::server
