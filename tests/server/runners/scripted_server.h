#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <string>
#include <string_view>

#include "taskloop/core/unique_fd.h"

namespace taskloop::server {

// An HTTP server on loopback that does each step when the test says so, with one client at a time.
class ScriptedServer {
 public:
  ScriptedServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_.get(), generic, size) == 0 && listen(listener_.get(), 8) == 0 &&
        getsockname(listener_.get(), generic, &size) == 0) {
      url_.append("http://127.0.0.1:").append(std::to_string(ntohs(address.sin_port)));
    }
  }

  const std::string& url() const { return url_; }

  // Accepts a connection if it has none, and reads up to `end` or until the client hangs up.
  std::string Read(std::string_view end = "\r\n\r\n") {
    if (!client_) client_.Reset(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    std::string text;
    for (char c = 0; !text.ends_with(end) && recv(client_.get(), &c, 1, 0) == 1;) text += c;
    return text;
  }

  void Write(std::string_view text) { send(client_.get(), text.data(), text.size(), MSG_NOSIGNAL); }

  // Writes until the client has taken nothing for a while, or `limit` bytes. Returns how many.
  size_t Flood(size_t limit) {
    const std::string block(64 * 1024, 'x');
    size_t total = 0;
    for (pollfd writable{client_.get(), POLLOUT}; total < limit && poll(&writable, 1, 100) == 1;) {
      total += send(client_.get(), block.data(), block.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    return total;
  }

  void HangUp() { client_.Reset(); }

 private:
  const UniqueFd listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  UniqueFd client_;
  std::string url_;
};

}  // namespace taskloop::server
