#include "server/runners/url.h"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace taskloop::server {

absl::StatusOr<Url> Url::Parse(const std::string& text) {
  if (std::ranges::any_of(text, [](char c) { return c == ' ' || absl::ascii_iscntrl(c); })) {
    return absl::InvalidArgumentError("has a space or a control character; percent-encode it");
  }
  Url url;
  const CURLUcode code =
      curl_url_set(url.handle_.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME);
  if (code != CURLUE_OK) return absl::InvalidArgumentError(curl_url_strerror(code));
  return url;
}

std::string Url::Part(CURLUPart part) const {
  char* value = nullptr;
  if (curl_url_get(handle_.get(), part, &value, 0) != CURLUE_OK) return "";
  std::string copy = value;
  curl_free(value);
  return copy;
}

}  // namespace taskloop::server
