#include "server/runners/http_call.h"

#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace taskloop::server {
namespace {

using testing::StartsWith;

std::string ProblemWith(const std::string& url, const std::string& method = "",
                        const std::string& header = "Accept", const std::string& value = "*/*") {
  v1::HttpCall call;
  call.set_url(url);
  call.set_method(method);
  (*call.mutable_headers())[header] = value;
  return std::string(ValidateHttpCall(call, HostAllowList({"a.test"})).message());
}

TEST(HttpCall, MayBeSpelledInAnyCase) {
  EXPECT_EQ(ProblemWith("HTTPS://A.Test:8/x?y#z", "put"), "");
}

TEST(HttpCall, NeedsAWholeHttpUrl) {
  for (const char* url : {"", "a.test", "ftp://a.test", "http://", "http://a.test:99999",
                          "http://a.test/a b", "http://a.test/\r\n"}) {
    EXPECT_THAT(ProblemWith(url), StartsWith("url: ")) << url;
  }
}

TEST(HttpCall, CannotCarryASecondRequest) {
  EXPECT_THAT(ProblemWith("http://a.test", "GET / HTTP/1.1\r\n"), StartsWith("method: "));
  EXPECT_THAT(ProblemWith("http://a.test", "connect"), StartsWith("method: "));
  for (const char* name : {"", "A: b", "A\n", "content-length", "Transfer-Encoding"}) {
    EXPECT_THAT(ProblemWith("http://a.test", "", name, "1"), StartsWith("headers[")) << name;
  }
}

TEST(HttpCall, IsJudgedByTheHostThatItWouldReach) {
  EXPECT_EQ(ProblemWith("http://a.test:secret@b.test/a.test"),
            "url: the host \"b.test\" is not allowed by the server's --http-allow-host");
  EXPECT_THAT(ProblemWith("http://a.test", "", "host", "b.test"),
              StartsWith("headers[\"host\"]: "));
  EXPECT_EQ(ProblemWith("http://a.test", "", "Host", "a.test:80"), "");
}

TEST(HttpCall, IsShownWithoutSecrets) {
  EXPECT_EQ(UrlForDisplay("https://me:secret@a.test:8/hook?token=1#x"), "https://a.test:8/hook");
}

TEST(HostAllowList, MatchesWholeLabels) {
  const HostAllowList list({"One.test", "*.many.test", "127.0.0.1", "::1"});

  for (const char* host :
       {"one.test", "ONE.test.", "a.many.test", "a.b.many.test", "127.0.0.1", "[::1]"}) {
    EXPECT_TRUE(list.Allows(host)) << host;
  }
  for (const char* host :
       {"", "a.one.test", "one.test.b", "many.test", "toomany.test", "127.0.0.2"}) {
    EXPECT_FALSE(list.Allows(host)) << host;
  }
  EXPECT_TRUE(HostAllowList().Allows("any.test"));
  EXPECT_TRUE(HostAllowList({"*"}).Allows("any.test"));
}

TEST(HostAllowList, RefusesAPatternThatIsNotAHost) {
  for (const char* pattern : {"", "https://a.test", "a.test:443", "a.test/x", "a.*", "*a.test",
                              ".a.test", "a.test,b.test"}) {
    EXPECT_FALSE(HostAllowList::CheckPattern(pattern).ok()) << pattern;
    EXPECT_FALSE(HostAllowList({pattern}).Allows("a.test")) << pattern;
  }
}

}  // namespace
}  // namespace taskloop::server
