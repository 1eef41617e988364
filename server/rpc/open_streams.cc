#include "server/rpc/open_streams.h"

#include <utility>

#include <fmt/format.h>

namespace taskloop::server {
namespace {

absl::Status ShutDown() { return absl::UnavailableError("the server has shut down"); }

// The token may only have gained a role. A client that calls again gets the new verdict.
absl::Status Revoked() { return absl::UnavailableError("the token has been changed or removed"); }

}  // namespace

absl::Status OpenStreams::Add(const std::shared_ptr<Member>& stream, Caller caller) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return ShutDown();
  if (streams_.size() >= kMaxStreams) {
    return absl::ResourceExhaustedError(
        fmt::format("the server is at its limit of {} open streams", kMaxStreams));
  }
  streams_.emplace(stream.get(), Entry{stream, std::move(caller)});
  if (!std::exchange(is_ticking_, true)) timer_.Set(loop_, kTick, [this] { Tick(); });
  return absl::OkStatus();
}

void OpenStreams::Remove(Member& stream) {
  const std::lock_guard lock(mutex_);
  streams_.erase(&stream);
  if (streams_.empty()) emptied_.notify_all();
}

void OpenStreams::CloseAll(std::chrono::milliseconds patience) {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  for (const Entry& entry : Entries()) entry.stream->Close(ShutDown());
  std::unique_lock lock(mutex_);
  emptied_.wait_for(lock, patience, [this] { return streams_.empty(); });
}

std::vector<OpenStreams::Entry> OpenStreams::Entries() const {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> entries;
  entries.reserve(streams_.size());
  for (const auto& [address, entry] : streams_) entries.push_back(entry);
  return entries;
}

void OpenStreams::Tick() {
  for (const auto& [stream, caller] : Entries()) {
    tokens_.IsCurrent(caller) ? stream->Tick() : stream->Close(Revoked());
  }
  const std::lock_guard lock(mutex_);
  is_ticking_ = !streams_.empty();
  if (is_ticking_) timer_.Set(loop_, kTick, [this] { Tick(); });
}

}  // namespace taskloop::server
