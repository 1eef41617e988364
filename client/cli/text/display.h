// Makes any text safe and fit to show on a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace taskloop::cli {

enum class Style { kPlain, kBold, kDim, kRed, kGreen, kYellow, kCyan };

std::string Styled(std::string_view text, Style style);

// One line of valid UTF-8, with control characters written as \n, \x1b and so on.
std::string Escape(std::string_view text);

// The columns that escaped text takes.
int DisplayWidth(std::string_view text);

// Escaped text in at most `width` columns. If it had to be cut, it ends in an ellipsis.
std::string CutToWidth(std::string_view text, int width);

// As it would be typed in a shell.
std::string ShellQuote(std::string_view word);

// Such as "1,200".
std::string FormatCount(int64_t count);

// Such as "1 task" or "1,200 tasks".
std::string Plural(int64_t count, std::string_view noun);

}  // namespace taskloop::cli
