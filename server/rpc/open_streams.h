#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include "server/engine/callbacks.h"

namespace taskloop::server {

// Counts the server's streams, keeps them from going quiet, and ends them at shutdown. Any thread
// may call it.
class OpenStreams {
 public:
  static constexpr size_t kMaxStreams = 10'000;
  static constexpr absl::Duration kTick = absl::Seconds(5);
  static constexpr int kQuietTicks = 6;  // So no stream is quiet for more than 30 s.

  class Member {
   public:
    virtual void Tick() = 0;
    virtual void Close(absl::Status status) = 0;

   protected:
    ~Member() = default;
  };

  explicit OpenStreams(EventLoop& loop) : loop_(loop) {}

  absl::Status Add(const std::shared_ptr<Member>& stream);
  void Remove(Member& stream);
  // Later ones are refused.
  void CloseAll();

 private:
  std::vector<std::shared_ptr<Member>> Members() const;
  void Tick();

  EventLoop& loop_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<Member*, std::shared_ptr<Member>> streams_;
  OwnedTimer timer_;
  bool is_ticking_ = false;
  bool is_closed_ = false;
};

}  // namespace taskloop::server
