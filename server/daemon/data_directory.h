#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include <absl/status/statusor.h>

#include "server/daemon/options.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop::server {

inline constexpr const char* kStoreFileName = "taskloop.db";

// Keeps any other server out of the directory for as long as it lives. No child inherits the lock.
class DataDirectory {
 public:
  // Creates it with mode 0700 if need be. An error names the path and the cause.
  static absl::StatusOr<DataDirectory> Open(const std::filesystem::path& path);

  // Absolute.
  const std::filesystem::path& path() const { return path_; }

  // The same for each server that runs in this directory until the machine restarts. No other
  // running server has it, even in a copy of the directory.
  std::string Identity() const;

  // From --token-file, else TASKLOOP_TOKEN, else the file `token` here. If that is missing, a
  // random one is written, which is on disk before this returns.
  absl::StatusOr<std::string> LoadToken(const Options& options) const;

 private:
  DataDirectory(std::filesystem::path path, UniqueFd fd)
      : path_(std::move(path)), fd_(std::move(fd)) {}

  absl::Status WriteNewToken(const std::filesystem::path& file) const;

  std::filesystem::path path_;
  UniqueFd fd_;  // Of the directory itself, which is what is locked.
};

}  // namespace taskloop::server
