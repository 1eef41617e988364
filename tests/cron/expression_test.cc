#include "cron/expression.h"

#include <string>
#include <vector>

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "common/text_file.h"
#include "cron/time_zone.h"
#include "tests/cron/fixed_zones.h"

namespace taskloop::cron {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ExpressionTest = FixedZonesTest;

absl::Time Utc(const std::string& text) {
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) << text;
  return time;
}

// Up to three firings, or "invalid".
std::vector<std::string> Firings(std::string_view text, std::string_view zone_name = "UTC",
                                 const std::string& from = "2027-01-01T00:00:00Z") {
  const absl::StatusOr<Expression> expression = Expression::Parse(text);
  const absl::StatusOr<absl::TimeZone> zone = LoadZone(zone_name);
  if (!expression.ok() || !zone.ok()) return {"invalid"};
  std::vector<std::string> firings;
  std::optional<absl::Time> time = Utc(from);
  while (firings.size() < 3 && (time = expression->Next(*time, *zone))) {
    firings.push_back(absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", *time, absl::UTCTimeZone()));
  }
  return firings;
}

TEST_F(ExpressionTest, GivesTheFiringsOfEveryRowInTheTable) {
  const std::string table = ReadFile(TASKLOOP_TEST_DATA "/cases.tsv").value();
  const std::vector<std::string> rows = absl::StrSplit(table, '\n', absl::SkipEmpty());
  ASSERT_GT(rows.size(), 80);
  for (size_t i = 1; i < rows.size(); ++i) {
    const std::vector<std::string> cells = absl::StrSplit(rows[i], '\t');
    const std::vector<std::string> expected = absl::StrSplit(cells.at(4), ' ');
    EXPECT_EQ(Firings(cells[1], cells[2], cells[3]), expected) << rows[i];
  }
}

TEST_F(ExpressionTest, OtherSpellingsFireAtTheSameTimes) {
  for (const auto& [spelling, plain] : {
           std::pair(" 0\t9  * * * \n", "0 9 * * *"),
           std::pair("@DAILY", "0 0 * * *"),
           std::pair("@monthly", "0 0 1 * *"),
           std::pair("0 0 * March Friday", "0 0 * 3 5"),
           std::pair("0 0 * * fri-SUN", "0 0 * * 0,5,6"),
           std::pair("0 0 * * sun-sun", "0 0 * * 0"),
           std::pair("0 0 l * friL", "0 0 L * 5L"),
           std::pair("0 0 * * 7#1,7L", "0 0 * * 0#1,0L"),
           std::pair("? ?/2 * * *", "* */2 * * *"),
           std::pair("*/2147483647 * * * *", "0 * * * *"),
       }) {
    EXPECT_EQ(Firings(spelling), Firings(plain)) << spelling;
    EXPECT_EQ(Firings(spelling).size(), 3) << spelling;
  }
}

TEST_F(ExpressionTest, ErrorNamesTheFieldAndValue) {
  for (const auto& [text, error] : {
           std::pair("60 * * * * *", "bad second '60': expected a number from 0 to 59"),
           std::pair("1,,2 * * * *", "bad minute '1,,2'"),
           std::pair("-1 * * * *", "bad minute '-1'"),
           std::pair("*-5 * * * *", "bad minute '*-5'"),
           std::pair("*/ * * * *", "bad minute '*/': a step"),
           std::pair("99999999999 * * * *", "bad minute '99999999999'"),
           std::pair("0 1,22-2 * * *", "bad hour '22-2': a range must not descend"),
           std::pair("0 0 15W * *", "bad day of month '15W'"),
           std::pair("0 0 * Sept *", "bad month 'Sept': expected a name or"),
           std::pair("0 0 * * L", "bad weekday 'L'"),
           std::pair("0 0 * * fri-mon", "bad weekday 'fri-mon'"),
           std::pair("0 0 * * 1#0", "bad weekday '1#0'"),
           std::pair("0 0 * * \xFF", "bad weekday '�'"),
           std::pair("0 0 31 4 *", "'0 0 31 4 *' never fires"),
           std::pair("@often", "unknown macro '@often'"),
           std::pair("", "has 0"),
           std::pair("0 0 0 1 1 ? 2030", "has 7"),
       }) {
    const absl::Status status = Expression::Parse(text).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << text;
    EXPECT_THAT(status.ToString(), HasSubstr(error));
  }
}

TEST_F(ExpressionTest, WaitsFortyYearsAcrossACentury) {
  EXPECT_EQ(Firings("0 0 29 2 */7", "UTC", "2088-03-01T00:00:00Z").at(0), "2128-02-29T00:00:00Z");
}

TEST_F(ExpressionTest, NeverFiresIfEveryMatchIsInAGap) {
  EXPECT_THAT(Firings("* 2 * 3 0#2", "America/New_York"), IsEmpty());
}

TEST_F(ExpressionTest, StopsAfterTheYear9999) {
  EXPECT_THAT(Firings("59 23 31 12 *", "America/New_York", "9998-06-01T00:00:00Z"),
              ElementsAre("9999-01-01T04:59:00Z"));
  const Expression always = Expression::Parse("* * * * * *").value();
  EXPECT_EQ(always.Next(absl::InfiniteFuture(), absl::UTCTimeZone()), std::nullopt);
  EXPECT_EQ(always.Next(absl::InfinitePast(), absl::UTCTimeZone()), Utc("0001-01-01T00:00:01Z"));
}

TEST_F(ExpressionTest, CountsACenturyOfSecondsWithoutVisitingThem) {
  const absl::TimeZone zone = LoadZone("Europe/Berlin").value();
  const absl::Time start = Utc("2026-01-01T00:00:00.5Z");
  const absl::Time end = Utc("2126-01-01T00:00:00.5Z");
  const int64_t seconds = absl::ToInt64Seconds(end - start);
  const Expression always = Expression::Parse("* * * * * *").value();

  EXPECT_EQ(always.Count(start, end, zone), seconds);
  EXPECT_EQ(always.Count(start, start, zone), 0);
  EXPECT_EQ(always.Count(end, start, zone), 0);
  // Fixed times sit out the second pass of one hour each year.
  EXPECT_EQ(Expression::Parse("* 0-59 0-23 * * *")->Count(start, end, zone), seconds - 100 * 3600);
}

}  // namespace
}  // namespace taskloop::cron
