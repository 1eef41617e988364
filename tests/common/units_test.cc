#include "common/units.h"

#include <gmock/gmock.h>

namespace taskloop {
namespace {

using ::testing::HasSubstr;

TEST(Duration, ReadsEachUnitAndTheirSums) {
  EXPECT_EQ(ParseDuration("0").value(), absl::ZeroDuration());
  EXPECT_EQ(ParseDuration("500ms").value(), absl::Milliseconds(500));
  EXPECT_EQ(ParseDuration("1.5s").value(), absl::Milliseconds(1500));
  EXPECT_EQ(ParseDuration("1h30m").value(), absl::Minutes(90));
  EXPECT_EQ(ParseDuration("7d").value(), absl::Hours(168));
  EXPECT_EQ(ParseDuration("0.5d").value(), absl::Hours(12));
  EXPECT_EQ(ParseDuration("1d12h").value(), absl::Hours(36));
}

TEST(Duration, ErrorQuotesWhatIsNotOne) {
  for (const std::string text : {"", "30", "s", "d", "-1s", "+1s", "inf", "1d-1h", "1dinf", "1d5",
                                 "1h1d", "1e3s", "1.2.3d", "5 s", "1M", "99999999999999999999d"}) {
    EXPECT_THAT(ParseDuration(text).status().ToString(), HasSubstr("'" + text + "' is not a"));
  }
}

TEST(Duration, IsFormattedAsItIsRead) {
  for (const char* text : {"0s", "250us", "500ms", "1m30s", "23h59m", "1d", "1d500ms", "400d2h"}) {
    EXPECT_EQ(taskloop::FormatDuration(ParseDuration(text).value()), text);
  }
}

TEST(Size, ReadsBinaryAndDecimalUnits) {
  EXPECT_EQ(ParseSize("0").value(), 0);
  EXPECT_EQ(ParseSize("4097").value(), 4097);
  EXPECT_EQ(ParseSize("17B").value(), 17);
  EXPECT_EQ(ParseSize("256MiB").value(), 256 << 20);
  EXPECT_EQ(ParseSize("256 mib").value(), 256 << 20);
  EXPECT_EQ(ParseSize("1.5k").value(), 1536);
  EXPECT_EQ(ParseSize("10GB").value(), 10'000'000'000);
  EXPECT_EQ(ParseSize("2TiB").value(), int64_t{2} << 40);
}

TEST(Size, ErrorQuotesWhatIsNotOne) {
  for (const std::string text : {"", "MiB", "-1", "1XB", "1Mi", "1,024", "1e3", "9999999TiB"}) {
    EXPECT_THAT(ParseSize(text).status().ToString(), HasSubstr("'" + text + "' is"));
  }
}

TEST(Size, IsFormattedInTheLargestUnitThatFits) {
  EXPECT_EQ(FormatSize(0), "0B");
  EXPECT_EQ(FormatSize(1023), "1023B");
  EXPECT_EQ(FormatSize(1536), "1.5KiB");
  EXPECT_EQ(FormatSize((1 << 20) - 1), "1MiB");
  EXPECT_EQ(FormatSize(256 << 20), "256MiB");
  EXPECT_EQ(FormatSize(int64_t{2048} << 40), "2048TiB");
}

}  // namespace
}  // namespace taskloop
