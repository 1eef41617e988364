#pragma once

#include <memory>
#include <string>

#include <absl/status/statusor.h>
#include <curl/curl.h>

namespace taskloop::server {

// A URL as libcurl reads it, so that the host which is checked is the host which is called.
class Url {
 public:
  // Accepts any scheme. The error never quotes `text`, which may hold a password.
  static absl::StatusOr<Url> Parse(const std::string& text);

  std::string host() const { return Part(CURLUPART_HOST); }
  std::string text() const { return Part(CURLUPART_URL); }

  void Remove(CURLUPart part) { curl_url_set(handle_.get(), part, nullptr, 0); }

 private:
  Url() = default;
  std::string Part(CURLUPart part) const;

  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

}  // namespace taskloop::server
