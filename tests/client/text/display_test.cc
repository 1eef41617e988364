#include "client/cli/text/display.h"

#include <gtest/gtest.h>

#include "client/cli/text/progress.h"
#include "client/cli/text/table.h"

namespace taskloop::cli {
namespace {

TEST(Display, ControlCharactersCannotReachTheTerminal) {
  EXPECT_EQ(Escape("a\x1b[2J\n\x7f\xc2\x9b é"), "a\\x1b[2J\\n\\x7f\\x9b é");
  EXPECT_EQ(Escape("\x9b"), "\uFFFD");
}

TEST(Display, WidthIsCountedInColumns) {
  EXPECT_EQ(DisplayWidth("日本e\u0301"), 5);
  EXPECT_EQ(CutToWidth("日本語", 4), "日…");
  EXPECT_EQ(CutToWidth("日本語", 6), "日本語");
}

TEST(Display, WordsAreQuotedOnlyIfAShellNeedsIt) {
  EXPECT_EQ(ShellQuote("-j8"), "-j8");
  EXPECT_EQ(ShellQuote(""), "''");
  EXPECT_EQ(ShellQuote("it's $X"), "'it'\\''s $X'");
}

TEST(Display, CountsAreGrouped) {
  EXPECT_EQ(Plural(1, "task"), "1 task");
  EXPECT_EQ(Plural(999, "task"), "999 tasks");
  EXPECT_EQ(Plural(1'234'567, "task"), "1,234,567 tasks");
}

Table SampleTable() {
  Table table({{"ID", Table::kRight}, {"KEY"}, {"NAME", Table::kElastic}, {"STATE"}});
  table.Add({"7", "", "a rather long name", {"failed", Style::kRed}});
  table.Add({"100", "", "日本", ""});
  return table;
}

TEST(Table, IsAlignedAndLeavesOutEmptyColumns) {
  EXPECT_EQ(SampleTable().Render({}),
            " ID  NAME                STATE\n"
            "  7  a rather long name  failed\n"
            "100  日本\n");
}

TEST(Table, ElasticColumnsGiveWayFirst) {
  EXPECT_EQ(SampleTable().Render({.width = 23}),
            " ID  NAME        STATE\n"
            "  7  a rather …  failed\n"
            "100  日本\n");
}

TEST(Table, FitsAnyScreen) {
  for (int width = 1; width < 40; ++width) {
    const std::string text = SampleTable().Render({.width = width});
    for (size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos;
         start = end + 1) {
      EXPECT_LE(DisplayWidth(text.substr(start, end - start)), width);
    }
  }
}

TEST(Progress, ShowsWhatIsDoneAndWhatIsLeft) {
  EXPECT_EQ(ProgressLine({.total = 200, .ended = 50, .failed = 3, .elapsed = absl::Seconds(2)}, 60),
            "█████░░░░░░░░░░░░░░░  50/200 done, 3 failed, 25/s, 6s left");
}

}  // namespace
}  // namespace taskloop::cli
