#include "cron/time_zone.h"

#include <unistd.h>

#include <filesystem>

#include <gmock/gmock.h>

#include "tests/cron/fixed_zones.h"

namespace taskloop::cron {
namespace {

using ::testing::HasSubstr;
using TimeZoneTest = FixedZonesTest;

TEST_F(TimeZoneTest, LoadsAnIanaName) {
  EXPECT_EQ(LoadZone("Asia/Kathmandu")->At(absl::FromUnixSeconds(1'800'000'000)).offset, 20'700);
  EXPECT_EQ(LoadZone("UTC").value(), absl::UTCTimeZone());
}

TEST_F(TimeZoneTest, RefusesAnythingElse) {
  for (const std::string name :
       {"", "localtime", "/etc/localtime", "./Europe/Berlin", "Europe/../Europe/Berlin", "Europe",
        "Europe//Berlin", "file:Europe/Berlin", "Fixed/UTC+01:00:00", "+01:00", "Europe/Nowhere"}) {
    EXPECT_THAT(LoadZone(name).status().ToString(), HasSubstr("unknown time zone '" + name + "'"));
  }
}

TEST_F(TimeZoneTest, LocalZoneIsNamedByTheVariableOrTheLink) {
  const std::string berlin = TASKLOOP_TEST_DATA "/zoneinfo/Europe/Berlin";
  const std::string link = testing::TempDir() + "localtime_" + std::to_string(getpid());
  std::filesystem::create_symlink(berlin, link);
  for (const std::string& setting : {std::string(":Europe/Berlin"), berlin, ":" + link}) {
    setenv("TZ", setting.c_str(), 1);
    EXPECT_EQ(LocalZoneName(), "Europe/Berlin") << setting;
  }
  std::filesystem::remove(link);

  setenv("TZ", "", 1);
  EXPECT_EQ(LocalZoneName(), "UTC");
}

TEST_F(TimeZoneTest, LocalZoneWithoutANameIsNotGuessed) {
  setenv("TZ", "CET-1CEST", 1);
  EXPECT_FALSE(LoadZone(LocalZoneName()).ok());
}

}  // namespace
}  // namespace taskloop::cron
