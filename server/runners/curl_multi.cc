#include "server/runners/curl_multi.h"

#include <sys/epoll.h>

#include <utility>

#include <spdlog/spdlog.h>

namespace taskloop::server {
namespace {

// Beyond this many, a connection is closed when its call ends.
constexpr long kMaxConnectionsKept = 256;

uint32_t EpollEventsFor(int wanted) {
  return ((wanted & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) |
         ((wanted & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U);
}

// An error is passed on as readiness, so that libcurl meets it and says what it is.
int CurlEventsFor(uint32_t ready) {
  return ((ready & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0 ? CURL_CSELECT_IN : 0) |
         ((ready & (EPOLLOUT | EPOLLERR)) != 0 ? CURL_CSELECT_OUT : 0);
}

}  // namespace

CurlMulti::CurlMulti(EventLoop& loop) : loop_(loop), multi_(curl_multi_init()) {
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &OnSocketChange);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &OnTimerChange);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kMaxConnectionsKept);
}

CurlMulti::~CurlMulti() {
  curl_multi_cleanup(multi_);
  timer_.Cancel();
}

absl::Status CurlMulti::Add(CURL* transfer, DoneCallback on_done) {
  const CURLMcode code = curl_multi_add_handle(multi_, transfer);
  if (code != CURLM_OK) return absl::InternalError(curl_multi_strerror(code));
  transfers_[transfer] = std::move(on_done);
  return absl::OkStatus();
}

void CurlMulti::Remove(CURL* transfer) {
  if (transfers_.erase(transfer) > 0) curl_multi_remove_handle(multi_, transfer);
}

int CurlMulti::OnSocketChange(CURL*, curl_socket_t socket, int wanted, void* self, void*) {
  static_cast<CurlMulti*>(self)->Watch(socket, wanted);
  return 0;
}

int CurlMulti::OnTimerChange(CURLM*, long millis, void* self) {
  auto& multi = *static_cast<CurlMulti*>(self);
  multi.timer_.Cancel();
  if (millis >= 0) {
    multi.timer_ = multi.loop_.Schedule(absl::Milliseconds(millis),
                                        [&multi] { multi.Advance(CURL_SOCKET_TIMEOUT, 0); });
  }
  return 0;
}

void CurlMulti::Watch(curl_socket_t socket, int wanted) {
  const uint32_t events = EpollEventsFor(wanted);
  if (events == 0) {
    watches_.erase(socket);
    return;
  }
  const auto on_ready = [this, socket](uint32_t ready) { Advance(socket, ready); };
  FdWatch& watch = watches_.try_emplace(socket, loop_, on_ready).first->second;
  if (const absl::Status watched = watch.Set(socket, events); !watched.ok()) {
    spdlog::error("an HTTP call will wait until it is stopped: {}", watched.ToString());
  }
}

void CurlMulti::Advance(curl_socket_t socket, uint32_t ready) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, CurlEventsFor(ready), &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    const CURLcode result = message->data.result;
    const DoneCallback on_done = std::move(transfers_.at(message->easy_handle));
    Remove(message->easy_handle);
    on_done(result);
  }
}

}  // namespace taskloop::server
