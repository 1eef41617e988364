#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include <absl/status/status.h>
#include <curl/curl.h>

#include "core/process/fd_watch.h"
#include "taskloop/core/event_loop.h"

namespace taskloop::server {

// Drives libcurl's transfers from the sockets and timers of one loop, and keeps their connections
// for reuse. Loop thread only.
class CurlMulti {
 public:
  using DoneCallback = std::function<void(CURLcode result)>;

  explicit CurlMulti(EventLoop& loop);
  CurlMulti(const CurlMulti&) = delete;
  CurlMulti& operator=(const CurlMulti&) = delete;
  ~CurlMulti();

  // `on_done` is called from outside libcurl, once the transfer has been removed.
  absl::Status Add(CURL* transfer, DoneCallback on_done);
  // Ends it with no call. Ignores one that is not under way.
  void Remove(CURL* transfer);

 private:
  static int OnSocketChange(CURL* transfer, curl_socket_t socket, int wanted, void* self, void*);
  static int OnTimerChange(CURLM* multi, long millis, void* self);

  void Watch(curl_socket_t socket, int wanted);
  void Advance(curl_socket_t socket, uint32_t ready);

  EventLoop& loop_;
  CURLM* const multi_;
  std::map<CURL*, DoneCallback> transfers_;
  std::map<curl_socket_t, FdWatch> watches_;
  Timer timer_;
};

}  // namespace taskloop::server
