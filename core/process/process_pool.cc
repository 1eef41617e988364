#include "core/process/process_pool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <optional>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "core/process/protocol.h"
#include "core/process/supervised_process.h"
#include "core/process/supervisor_pool.h"
#include "core/process/user.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop {
namespace {

std::map<std::string, std::string> HostEnvironment(const std::optional<User>& run_as) {
  std::map<std::string, std::string> env;
  for (const char* name : {"PATH", "HOME", "USER", "LANG", "TZ"}) {
    if (const char* value = std::getenv(name)) env[name] = value;
  }
  if (run_as) {
    env["HOME"] = run_as->home;
    env["USER"] = run_as->name;
  }
  return env;
}

absl::Status FileError(std::string_view action, const std::filesystem::path& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, fmt::format("cannot {} {}", action, path.string()));
}

absl::StatusOr<std::filesystem::path> FindSupervisor(std::filesystem::path path) {
  if (path.empty()) {
    std::error_code error;
    path = std::filesystem::read_symlink("/proc/self/exe", error);
    if (error) return absl::ErrnoToStatus(error.value(), "cannot read /proc/self/exe");
    path.replace_filename("taskloop-supervisor");
  }
  if (access(path.c_str(), X_OK) != 0) return FileError("run", path);
  return path;
}

// The lock belongs to the open file, so it lasts until every supervisor has closed its copy.
absl::Status WaitForLock(const UniqueFd& file, const std::filesystem::path& path) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  spdlog::info("waiting for the commands of the last run to end, which hold {}", path.string());
  if (TEMP_FAILURE_RETRY(flock(file.get(), LOCK_EX)) != 0) return FileError("lock", path);
  return absl::OkStatus();
}

// Without a path, it is a descriptor that locks nothing.
absl::StatusOr<UniqueFd> OpenLock(const std::filesystem::path& path) {
  const UniqueFd file(open(path.empty() ? "/dev/null" : path.c_str(),  //
                           O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return FileError("open", path);
  if (!path.empty()) {
    if (absl::Status locked = WaitForLock(file, path); !locked.ok()) return locked;
  }
  // Out of the way of the numbers that a supervisor's descriptors are moved to.
  UniqueFd lock(fcntl(file.get(), F_DUPFD_CLOEXEC, supervision::kLockFd + 1));
  if (!lock) return FileError("open", path);
  return lock;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ProcessPool>> ProcessPool::Create(const Options& options) {
  std::optional<User> run_as;
  if (!options.run_as.empty()) {
    absl::StatusOr<User> user = FindUserToRunAs(options.run_as);
    if (!user.ok()) return user.status();
    run_as = *std::move(user);
  }
  absl::StatusOr<std::filesystem::path> program = FindSupervisor(options.supervisor);
  if (!program.ok()) return program.status();
  absl::StatusOr<UniqueFd> lock = OpenLock(options.lock_file);
  if (!lock.ok()) return lock.status();
  auto supervisors = std::make_unique<SupervisorPool>(*program, run_as, *std::move(lock));
  return std::unique_ptr<ProcessPool>(
      new ProcessPool(HostEnvironment(run_as), std::move(supervisors)));
}

ProcessPool::ProcessPool(std::map<std::string, std::string> host_env,
                         std::unique_ptr<SupervisorPool> supervisors)
    : host_env_(std::move(host_env)), supervisors_(std::move(supervisors)) {}

ProcessPool::~ProcessPool() = default;

std::unique_ptr<Process> ProcessPool::Start(EventLoop& loop, ProcessSpec spec,
                                            ProcessCallbacks callbacks) {
  loop.AssertInEventLoop();
  spec.env.insert(host_env_.begin(), host_env_.end());
  return std::make_unique<SupervisedProcess>(loop, *supervisors_, std::move(spec),
                                             std::move(callbacks));
}

}  // namespace taskloop
