#include "common/data_dir.h"

#include <cstdlib>

#include <gmock/gmock.h>

namespace taskloop {
namespace {

using ::testing::StartsWith;

TEST(DefaultDataDir, PrefersAnAbsoluteStateHomeToTheHome) {
  setenv("HOME", "/home/ada", 1);
  setenv("XDG_STATE_HOME", "/state", 1);
  EXPECT_EQ(DefaultDataDir().value(), "/state/taskloop");

  setenv("XDG_STATE_HOME", "relative", 1);
  EXPECT_EQ(DefaultDataDir().value(), "/home/ada/.local/state/taskloop");

  unsetenv("HOME");
  EXPECT_FALSE(DefaultDataDir().ok());
}

TEST(Token, IgnoresWhatAnEditorAdds) {
  for (const char* text : {"s3cret", "s3cret\n", "\n  s3cret \r\n\r\n", "\xEF\xBB\xBFs3cret"}) {
    EXPECT_EQ(ParseToken(text, "file").value(), "s3cret");
  }
}

TEST(Token, MustFitInAHeader) {
  for (const char* text : {"", " \n", "one\ntwo", "sécret", "\xFF\xFEs"}) {
    EXPECT_THAT(std::string(ParseToken(text, "file").status().message()), StartsWith("file: "));
  }
}

}  // namespace
}  // namespace taskloop
