#include "client/cli/text/display.h"

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "common/utf8.h"

namespace taskloop::cli {
namespace {

// Removes the first character of `text`, which is valid UTF-8.
char32_t ConsumeCharacter(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const size_t size = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  char32_t character = size == 1 ? lead : lead & (0x7F >> size);
  for (const char next : text.substr(1, size - 1)) character = character << 6 | (next & 0x3F);
  text.remove_prefix(std::min(size, text.size()));
  return character;
}

int WidthOf(char32_t character) {
  if (character < 0x80) return 1;
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  const int width = wcwidth(static_cast<wchar_t>(character));
  uselocale(previous);
  return width < 0 ? 1 : width;
}

// Empty if the character may be shown as it is.
std::string EscapeFor(char32_t character) {
  const auto code = static_cast<uint32_t>(character);
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (code < 0x20 || (code >= 0x7F && code < 0xA0)) return fmt::format("\\x{:02x}", code);
  const bool reorders_line =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return reorders_line ? fmt::format("\\u{:04x}", code) : "";
}

}  // namespace

std::string Styled(std::string_view text, Style style) {
  constexpr std::array kCodes = {0, 1, 2, 31, 32, 33, 36};
  if (style == Style::kPlain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(style)], text);
}

std::string Escape(std::string_view text) {
  const std::string valid = ValidUtf8(text);
  std::string escaped;
  for (std::string_view rest = valid; !rest.empty();) {
    const std::string_view before = rest;
    const std::string escape = EscapeFor(ConsumeCharacter(rest));
    escaped += escape.empty() ? before.substr(0, before.size() - rest.size()) : escape;
  }
  return escaped;
}

int DisplayWidth(std::string_view text) {
  int width = 0;
  while (!text.empty()) width += WidthOf(ConsumeCharacter(text));
  return width;
}

std::string CutToWidth(std::string_view text, int width) {
  if (DisplayWidth(text) <= width) return std::string(text);
  if (width <= 0) return "";
  std::string_view rest = text;
  size_t kept = 0;
  for (int room = width - 1; (room -= WidthOf(ConsumeCharacter(rest))) >= 0;) {
    kept = text.size() - rest.size();
  }
  return fmt::format("{}…", text.substr(0, kept));
}

std::string ShellQuote(std::string_view word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("%+,-./:=@_").find(c) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return fmt::format("'{}'", absl::StrReplaceAll(std::string(word), {{"'", "'\\''"}}));
}

std::string FormatCount(int64_t count) {
  std::string digits = std::to_string(count);
  for (int64_t at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3)
    digits.insert(digits.begin() + at, ',');
  return digits;
}

std::string Plural(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", FormatCount(count), noun, count == 1 ? "" : "s");
}

}  // namespace taskloop::cli
