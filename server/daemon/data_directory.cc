#include "server/daemon/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/rand.h>
#include <spdlog/spdlog.h>

#include "common/data_dir.h"
#include "common/status_macros.h"
#include "common/text_file.h"

namespace taskloop::server {
namespace {

absl::Status Cannot(std::string_view action, const std::filesystem::path& path, int error = errno) {
  return absl::ErrnoToStatus(error, fmt::format("cannot {} {}", action, path.native()));
}

// One that exists keeps its mode, since it may be there for other things too.
absl::Status CreatePrivateDirectory(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) return Cannot("create the data directory", path, error.value());
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST) return absl::OkStatus();
  return Cannot("create the data directory", path);
}

void WarnIfShared(const UniqueFd& directory, const std::filesystem::path& path) {
  struct stat status = {};
  if (fstat(directory.get(), &status) == 0 && (status.st_mode & S_IRWXO) != 0) {
    spdlog::warn("Other users can enter the data directory {}; chmod 700 it", path.native());
  }
}

}  // namespace

absl::StatusOr<DataDirectory> DataDirectory::Open(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path absolute = std::filesystem::weakly_canonical("." / path, error);
  if (error) return Cannot("open the data directory", path, error.value());
  if (!absolute.has_filename()) absolute = absolute.parent_path();  // It ended in a slash.
  RETURN_IF_ERROR(CreatePrivateDirectory(absolute));

  UniqueFd fd(open(absolute.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fd.get() < 0) return Cannot("open the data directory", absolute);
  if (access(absolute.c_str(), W_OK) != 0) return Cannot("write to the data directory", absolute);
  if (flock(fd.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Cannot("lock the data directory", absolute);
    return absl::FailedPreconditionError(
        fmt::format("the data directory {} is in use by another server; stop that one or pass "
                    "another --data-dir",
                    absolute.native()));
  }
  WarnIfShared(fd, absolute);
  return DataDirectory(std::move(absolute), std::move(fd));
}

std::string DataDirectory::Identity() const {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string boot =
      ReadFile("/proc/sys/kernel/random/boot_id").value_or(std::to_string(std::random_device()()));
  struct stat directory = {};
  fstat(fd_.get(), &directory);
  return fmt::format("{} {} {}:{}", host.data(), Trim(boot), directory.st_dev, directory.st_ino);
}

absl::StatusOr<std::string> DataDirectory::LoadToken(const Options& options) const {
  if (!options.token_file.empty()) return ReadTokenFile(options.token_file);
  if (!options.token.empty()) return ParseToken(options.token, "TASKLOOP_TOKEN");

  const std::filesystem::path file = path_ / kTokenFileName;
  absl::StatusOr<std::string> token = ReadTokenFile(file);
  if (!absl::IsNotFound(token.status())) return token;
  RETURN_IF_ERROR(WriteNewToken(file));
  return ReadTokenFile(file);
}

// The rename makes it appear whole or not at all.
absl::Status DataDirectory::WriteNewToken(const std::filesystem::path& file) const {
  std::array<unsigned char, 32> bytes;
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    return absl::InternalError("cannot get random bytes for the token");
  }
  const std::string text = fmt::format("{:02x}\n", fmt::join(bytes, ""));

  std::string draft = file.native() + ".XXXXXX";
  const UniqueFd fd(mkostemp(draft.data(), O_CLOEXEC));  // Mode 0600.
  if (fd.get() >= 0 && dprintf(fd.get(), "%s", text.c_str()) >= 0 && fsync(fd.get()) == 0 &&
      std::rename(draft.c_str(), file.c_str()) == 0 && fsync(fd_.get()) == 0) {
    return absl::OkStatus();
  }
  const int error = errno;
  if (fd.get() >= 0) unlink(draft.c_str());
  return Cannot("write the token to", file, error);
}

}  // namespace taskloop::server
