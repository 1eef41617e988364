// The pipes of a command. Loop thread only. Each keeps the command's end open too, so it never
// meets an end of file or a SIGPIPE, and can be offered to another supervisor if the first is dead.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <absl/status/status.h>

#include "core/process/fd_watch.h"
#include "taskloop/core/event_loop.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop {

// Feeds `data` to a command as fast as it reads, then closes.
class InputPipe {
 public:
  InputPipe(EventLoop& loop, std::string data);

  absl::Status Open();  // Makes no pipe if there is no data.
  void Close();
  int command_end() const { return read_end_.get(); }  // Negative without a pipe.

 private:
  void Feed();

  const std::string data_;
  size_t written_ = 0;
  UniqueFd read_end_;
  UniqueFd write_end_;
  FdWatch watch_;
};

// Passes on what a command writes.
class OutputPipe {
 public:
  OutputPipe(EventLoop& loop, std::function<void(std::string_view)> deliver);

  absl::Status Open();
  absl::Status Resume();
  void Pause() { watch_.Clear(); }
  // Delivers what the pipe holds now, and no more: a stranger may have been handed the other end.
  void DrainAndClose();
  int command_end() const { return write_end_.get(); }

 private:
  size_t ReadOnce();

  const std::function<void(std::string_view)> deliver_;
  UniqueFd read_end_;
  UniqueFd write_end_;
  FdWatch watch_;
};

}  // namespace taskloop
