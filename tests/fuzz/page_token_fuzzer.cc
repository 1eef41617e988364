#include <string>

#include "server/engine/calls/paging.h"
#include "tests/fuzz/fuzzer.h"

namespace taskloop {

void Fuzz(std::string_view input) {
  const std::string token(input);
  const absl::StatusOr<std::string> queue = server::PagePosition('q', token);
  const absl::StatusOr<server::ExecutionId> id = server::ExecutionPagePosition(token);
  if (token.empty()) {
    Require(queue.ok() && id.ok(), "no token means the first page");
    return;
  }

  Require(!queue.ok() || !id.ok(), "a token belongs to one listing");
  Require(!queue.ok() || server::PageToken('q', *queue) == token, "a name gives the token back");
  Require(server::PagePosition('q', server::PageToken('q', token)).value() == token,
          "a token gives the name back");
}

}  // namespace taskloop
