// Standard output, which is for data, and standard error, which is for taskloop's own words. Any
// thread may call these. Nothing is buffered, and a failure to write data ends the program.
#pragma once

#include <string>
#include <string_view>

#include <google/protobuf/message.h>

#include "client/cli/text/table.h"
#include "taskloop/v1/task.pb.h"

namespace taskloop::cli {

// The exit code for every failure of taskloop itself.
inline constexpr int kOwnFailure = 125;
inline constexpr int kInterrupted = 130;

// False, with errno set, if not all of it could be written.
bool WriteFully(int fd, std::string_view data);

void Print(std::string_view data);
void PrintJson(const google::protobuf::Message& message);
// Passes a task's output on to the stream that it came from.
void PrintOutput(const v1::Output& output);

// Writes "taskloop: MESSAGE" to standard error, escaped and on a line of its own.
void Say(std::string_view message);
// Writes to standard error as it is.
void PrintAside(std::string_view text);

// Keeps this line below all else that is written, if standard error is a terminal. Empty removes
// it.
void SetStatusLine(std::string line);

// Its width is zero unless the descriptor is a terminal.
Screen ScreenOf(int fd);
Screen OutputScreen();

// Ends the program at once. Destructors would spend most of a short run on shutting gRPC down.
[[noreturn]] void Exit(int code);

}  // namespace taskloop::cli
