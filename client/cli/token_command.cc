#include <unistd.h>

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/rand.h>

#include "client/cli/console.h"
#include "client/cli/invocation.h"
#include "common/sha256.h"
#include "common/status_macros.h"

namespace taskloop::cli {
namespace {

constexpr size_t kTokenBytes = 32;
constexpr size_t kLongestName = 128;
constexpr std::array<std::string_view, 6> kRoles = {"read",    "handler", "http",
                                                    "command", "work",    "admin"};

absl::Status CheckName(const Invocation& call, const std::string& name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  if (!name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, allowed))
    return absl::OkStatus();
  return call.UsageError(
      fmt::format("'{}' is not a name: use 1 to {} of A-Za-z0-9._-", name, kLongestName));
}

absl::StatusOr<std::vector<std::string>> RolesFrom(const Invocation& call) {
  std::vector<std::string> roles = call.CommaList("--roles");
  for (std::string& role : roles) absl::AsciiStrToLower(&role);
  if (!roles.empty() && std::ranges::all_of(roles, [](const std::string& role) {
        return std::ranges::count(kRoles, role) == 1;
      })) {
    return roles;
  }
  return call.UsageError(fmt::format("--roles needs one or more of {}", fmt::join(kRoles, ",")));
}

absl::StatusOr<int> MakeToken(Invocation& call) {
  const std::string& name = call.operands.front();
  RETURN_IF_ERROR(CheckName(call, name));
  ASSIGN_OR_RETURN(const std::vector<std::string> roles, RolesFrom(call));
  std::vector<std::string> queues = call.CommaList("--queues");
  if (queues.empty() || std::ranges::count(queues, "*") > 0) queues = {"*"};
  for (const std::string& queue : queues) {
    if (queue != "*") RETURN_IF_ERROR(CheckName(call, queue));
  }

  std::array<unsigned char, kTokenBytes> random{};
  if (RAND_bytes(random.data(), kTokenBytes) != 1)
    return absl::InternalError("cannot get random bytes");
  const std::string token = fmt::format("{:02x}", fmt::join(random, ""));
  Print(fmt::format("{} {} {} {}\n", name, absl::BytesToHexString(Sha256(token)),
                    fmt::join(roles, ","), fmt::join(queues, ",")));
  if (isatty(STDERR_FILENO) == 1)
    Say(fmt::format("this is the token of {}; it is stored nowhere, so copy it now:", name));
  PrintAside(token + '\n');
  return 0;
}

}  // namespace

Command TokenCommand() {
  return {.name = "token",
          .summary = "Make a token, and its line for the server's --tokens file",
          .operands = kOneName,
          .flags = {{"Options",
                     {{"--roles", Texts("ROLES"),
                       "Any of read, handler, http, command, work and admin, with commas"},
                      {"--queues", Texts("NAMES"),
                       "The queues that it may see, with commas (default all)"}}}},
          .notes =
              "The line goes to stdout and holds only a hash; the token itself goes to stderr. "
              "No server is called: send taskloopd SIGHUP to make it read the file again.",
          .examples = {"taskloop token ci --roles command --queues builds >> tokens",
                       "taskloop token dashboard --roles read >> tokens 2> dashboard.token"},
          .run = MakeToken,
          .has_json = false};
}

}  // namespace taskloop::cli
