#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "client/cli/background.h"
#include "client/cli/console.h"
#include "client/cli/invocation.h"
#include "common/status_macros.h"
#include "common/units.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop::cli {
namespace {

absl::Status CannotWrite(const std::filesystem::path& file) {
  const int error = errno;
  return absl::ErrnoToStatus(error, fmt::format("cannot write {}", file.string()));
}

// The rename is atomic. NFS cannot promise that it replaces nothing, but there a link can.
bool MoveWithoutReplacing(const char* from, const char* to) {
  return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
         (errno == EINVAL && link(from, to) == 0);
}

absl::StatusOr<int> BackUpStore(Invocation& call) {
  const std::filesystem::path file = call.operands.front();
  if (file.empty() || file == "-") return call.UsageError("give the name of a new file");
  if (std::error_code error;
      std::filesystem::exists(std::filesystem::symlink_status(file, error))) {
    return absl::AlreadyExistsError(
        fmt::format("{} exists; choose another name, or remove it first", file.string()));
  }
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());

  std::string partial = file.string() + ".partial-XXXXXX";
  const UniqueFd copy(mkostemp(partial.data(), O_CLOEXEC));  // Its mode is 0600.
  if (copy.get() < 0) return CannotWrite(file);
  const absl::Cleanup remove_partial = [&] { unlink(partial.c_str()); };
  const SignalWatcher interrupt({SIGINT, SIGTERM}, [&](int) {
    unlink(partial.c_str());
    Exit(kInterrupted);
  });

  int64_t size = 0;
  RETURN_IF_ERROR(client.Backup([&](const v1::BackupResponse& part) {
    size += std::ssize(part.data());
    return WriteFully(copy.get(), part.data()) ? absl::OkStatus() : CannotWrite(file);
  }));
  const UniqueFd directory(
      open(std::filesystem::absolute(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (fsync(copy.get()) != 0 || !MoveWithoutReplacing(partial.c_str(), file.c_str()) ||
      fsync(directory.get()) != 0) {
    return CannotWrite(file);
  }
  Say(fmt::format("saved {} to {}", FormatSize(size), file.string()));
  return 0;
}

}  // namespace

Command BackupCommand() {
  return {.name = "backup",
          .summary = "Save a consistent copy of a running server's SQLite store",
          .operands = {"FILE", 1, 1},
          .notes =
              "FILE is written on this machine, and must not exist. To restore it, start a server "
              "on a new data directory that holds it as taskloop.db.",
          .examples = {"taskloop backup \"taskloop-$(date +%F).db\""},
          .run = BackUpStore,
          .has_json = false};
}

}  // namespace taskloop::cli
