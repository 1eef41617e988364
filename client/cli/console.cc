#include "client/cli/console.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

namespace taskloop::cli {
namespace {

constexpr int kUsualWidth = 80;
constexpr std::string_view kEraseLine = "\r\x1b[K";

// What is on the screen, as far as standard error shares it.
struct Terminal {
  std::mutex mutex;
  std::string status_line;
  bool mid_line = false;
} terminal;

bool IsSet(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

bool IsDumbTerminal() { return IsSet("TERM") && std::string_view(std::getenv("TERM")) == "dumb"; }

void WriteTo(int fd, std::string_view data) {
  if (WriteFully(fd, data) || fd != STDOUT_FILENO) return;
  WriteFully(STDERR_FILENO,
             fmt::format("taskloop: cannot write to standard output: {}\n", std::strerror(errno)));
  Exit(kOwnFailure);
}

// Requires the terminal's mutex.
void WriteAboveStatusLine(int fd, std::string_view data) {
  if (data.empty()) return;
  if (!terminal.status_line.empty()) WriteTo(STDERR_FILENO, kEraseLine);
  WriteTo(fd, data);
  WriteTo(STDERR_FILENO, terminal.status_line);
  terminal.mid_line = !data.ends_with('\n');
}

}  // namespace

bool WriteFully(int fd, std::string_view data) {
  while (!data.empty()) {
    if (const ssize_t written = write(fd, data.data(), data.size()); written >= 0) {
      data.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

void Print(std::string_view data) {
  static const bool on_terminal = isatty(STDOUT_FILENO) == 1;
  if (on_terminal) {
    const std::lock_guard lock(terminal.mutex);
    WriteAboveStatusLine(STDOUT_FILENO, data);
  } else {
    WriteTo(STDOUT_FILENO, data);  // A reader that stalls does not hold back Say.
  }
}

void PrintJson(const google::protobuf::Message& message) {
  std::string json;
  if (const auto status = google::protobuf::util::MessageToJsonString(message, &json);
      !status.ok()) {
    Say("the server's answer has no JSON form: " + status.ToString());
    Exit(kOwnFailure);
  }
  Print(json + '\n');
}

void PrintOutput(const v1::Output& output) {
  (output.stream() == v1::Output::STREAM_STDERR ? PrintAside : Print)(output.data());
}

void Say(std::string_view message) {
  const std::lock_guard lock(terminal.mutex);
  WriteAboveStatusLine(STDERR_FILENO, fmt::format("{}taskloop: {}\n", terminal.mid_line ? "\n" : "",
                                                  Escape(message)));
}

void PrintAside(std::string_view text) {
  const std::lock_guard lock(terminal.mutex);
  WriteAboveStatusLine(STDERR_FILENO, text);
}

void SetStatusLine(std::string line) {
  if (isatty(STDERR_FILENO) == 0 || IsDumbTerminal()) return;
  const std::lock_guard lock(terminal.mutex);
  if (line == terminal.status_line) return;
  terminal.status_line = std::move(line);
  WriteFully(STDERR_FILENO, fmt::format("\r{}\x1b[K", terminal.status_line));
}

Screen ScreenOf(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0) return {};
  return {.width = size.ws_col > 0 ? size.ws_col : kUsualWidth,
          .colour = !IsSet("NO_COLOR") && !IsDumbTerminal()};
}

Screen OutputScreen() { return ScreenOf(STDOUT_FILENO); }

void Exit(int code) { std::_Exit(code); }

}  // namespace taskloop::cli
