#include "client/cli/text/times.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace taskloop::cli {
namespace {

std::string ReadInBerlin(std::string_view text) {
  const absl::StatusOr<absl::Time> time = ParseTime(text, "Europe/Berlin");
  return time.ok() ? absl::FormatTime("%F %H:%M:%E*S", *time, absl::UTCTimeZone())
                   : std::string(time.status().message());
}

TEST(Times, OffsetBeatsTheZone) {
  EXPECT_EQ(ReadInBerlin("2024-01-31T09:00:00Z"), "2024-01-31 09:00:00");
  EXPECT_EQ(ReadInBerlin("2024-01-31t09:00:00.25-05:00"), "2024-01-31 14:00:00.25");
  EXPECT_EQ(ReadInBerlin("2024-01-31 09:00 +0200"), "2024-01-31 07:00:00");
  EXPECT_TRUE(ParseTime("2024-01-31T09:00:00Z", "Not/AZone").ok());
}

TEST(Times, WithoutAnOffsetTheZoneCounts) {
  EXPECT_EQ(ReadInBerlin("2024-01-31 09:00"), "2024-01-31 08:00:00");
  EXPECT_EQ(ReadInBerlin(" 2024-07-31T09:00:30 "), "2024-07-31 07:00:30");
  EXPECT_EQ(ReadInBerlin("2024-01-31"), "2024-01-30 23:00:00");
}

TEST(Times, ChangeOfTheClocksIsNotGuessedAt) {
  EXPECT_THAT(ReadInBerlin("2024-03-31 02:30"), testing::HasSubstr("does not exist"));
  EXPECT_THAT(ReadInBerlin("2024-10-27 02:30"), testing::HasSubstr("comes twice"));
}

TEST(Times, AnythingElseIsRefused) {
  for (const char* text : {"", "09:00", "infinite-future", "2024-02-30 09:00", "31/01/2024",
                           "24-01-31", "2024-01-31 25:00", "2024-01-31 9:00 pm", "12024-01-31"}) {
    EXPECT_THAT(ReadInBerlin(text), testing::HasSubstr("is not a time")) << text;
  }
}

TEST(Times, DurationsAreRoundedForReading) {
  EXPECT_EQ(FormatRough(absl::Microseconds(432)), "0.43ms");
  EXPECT_EQ(FormatRough(absl::Microseconds(35'400)), "35ms");
  EXPECT_EQ(FormatRough(absl::Milliseconds(1249)), "1.2s");
  EXPECT_EQ(FormatRough(absl::Seconds(250.4)), "4m10s");
  EXPECT_EQ(FormatRough(absl::Hours(300)), "13d");
  EXPECT_EQ(FormatRough(absl::Seconds(-1)), "0ms");
}

TEST(Times, RelativeTimesSayWhichWay) {
  const absl::Time now = absl::UnixEpoch();
  EXPECT_EQ(FormatRelative(now + absl::Milliseconds(100), now), "now");
  EXPECT_EQ(FormatRelative(now + absl::Seconds(3599.9), now), "in 1h");
  EXPECT_EQ(FormatRelative(now - absl::Seconds(130), now), "2m ago");
}

}  // namespace
}  // namespace taskloop::cli
