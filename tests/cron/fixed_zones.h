#pragma once

#include <cstdlib>

#include <gtest/gtest.h>

namespace taskloop::cron {

// Makes Abseil read the zones that are checked in, and no others.
class FixedZonesTest : public testing::Test {
 protected:
  FixedZonesTest() { setenv("TZDIR", TASKLOOP_TEST_DATA "/zoneinfo", 1); }
};

}  // namespace taskloop::cron
