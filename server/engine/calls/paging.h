// A page token says where the next page begins: at a name, or below an id.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/strings/numbers.h>

#include "server/store/store.h"

namespace taskloop::server {

inline int PageSize(int32_t asked) { return asked == 0 ? 100 : std::min(asked, 1000); }

// The letter keeps a token of one listing out of the others.
inline std::string PageToken(char listing, std::string_view position) {
  return listing + std::string(position);
}

// Empty for the first page.
inline absl::StatusOr<std::string> PagePosition(char listing, const std::string& token) {
  if (token.empty()) return token;
  if (token.size() > 1 && token[0] == listing) return token.substr(1);
  return absl::InvalidArgumentError("page_token: it did not come from this listing");
}

inline absl::StatusOr<ExecutionId> ExecutionPagePosition(const std::string& token) {
  ExecutionId before = kPastLastId;
  if (token.empty() || (token[0] == 'e' && absl::SimpleAtoi(token.substr(1), &before)))
    return before;
  return absl::InvalidArgumentError("page_token: it did not come from this listing");
}

}  // namespace taskloop::server
