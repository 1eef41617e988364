#include "server/rpc/open_streams.h"

#include <utility>

#include <fmt/format.h>

namespace taskloop::server {
namespace {

absl::Status ShutDown() { return absl::UnavailableError("the server has shut down"); }

}  // namespace

absl::Status OpenStreams::Add(const std::shared_ptr<Member>& stream) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return ShutDown();
  if (streams_.size() >= kMaxStreams) {
    return absl::ResourceExhaustedError(
        fmt::format("the server is at its limit of {} open streams", kMaxStreams));
  }
  streams_.emplace(stream.get(), stream);
  if (!std::exchange(is_ticking_, true)) timer_.Set(loop_, kTick, [this] { Tick(); });
  return absl::OkStatus();
}

void OpenStreams::Remove(Member& stream) {
  const std::lock_guard lock(mutex_);
  streams_.erase(&stream);
}

void OpenStreams::CloseAll() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  for (const std::shared_ptr<Member>& stream : Members()) stream->Close(ShutDown());
}

std::vector<std::shared_ptr<OpenStreams::Member>> OpenStreams::Members() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Member>> members;
  members.reserve(streams_.size());
  for (const auto& [address, stream] : streams_) members.push_back(stream);
  return members;
}

void OpenStreams::Tick() {
  for (const std::shared_ptr<Member>& stream : Members()) stream->Tick();
  const std::lock_guard lock(mutex_);
  is_ticking_ = !streams_.empty();
  if (is_ticking_) timer_.Set(loop_, kTick, [this] { Tick(); });
}

}  // namespace taskloop::server
