#include "client/outbox.h"

#include <gtest/gtest.h>

namespace taskloop::client {
namespace {

constexpr AttemptKey kFirst{1, 1};
constexpr AttemptKey kSecond{2, 1};

class OutboxTest : public testing::Test {
 protected:
  OutboxTest() {
    outbox.Open({});
    outbox.Hold(kFirst);
    outbox.Hold(kSecond);
  }

  Outbox outbox;
};

TEST_F(OutboxTest, ReportsShareARequestUntilItIsTaken) {
  outbox.Complete(kFirst, {});
  outbox.Complete(kSecond, {});

  EXPECT_EQ(outbox.Take()->reports_size(), 2);
  EXPECT_FALSE(outbox.HasUnsent());
}

TEST_F(OutboxTest, NewStreamClaimsAndResendsOnlyWhatWasNotAcknowledged) {
  outbox.Complete(kFirst, {});
  outbox.AddOutput(kSecond, v1::Output::STREAM_STDOUT, "abc");
  outbox.Take();
  outbox.AddOutput(kSecond, v1::Output::STREAM_STDOUT, "de");
  outbox.Complete(kSecond, {});
  outbox.Take();
  outbox.Acknowledge(2);  // The Hello and the first request.

  const v1::Hello hello = outbox.Open({}).hello();

  ASSERT_EQ(hello.claims_size(), 1);
  EXPECT_EQ(KeyOf(hello.claims(0)), kSecond);
  EXPECT_EQ(outbox.Take()->reports(0).output().offset(), 3);
  EXPECT_FALSE(outbox.HasUnsent());
}

TEST_F(OutboxTest, OnlyTheLatestProgressIsSent) {
  v1::Progress progress;
  for (const double fraction : {0.1, 0.2}) {
    progress.set_fraction(fraction);
    outbox.SetProgress(kFirst, progress);
  }

  const auto request = outbox.Take();

  ASSERT_EQ(request->reports_size(), 1);
  EXPECT_EQ(request->reports(0).progress().fraction(), 0.2);
}

TEST_F(OutboxTest, IsFullUntilTheServerHasStoredTheOutput) {
  outbox.AddOutput(kFirst, v1::Output::STREAM_STDOUT, std::string(Outbox::kFullBytes, 'x'));
  int64_t sent = 1;
  for (; outbox.HasUnsent(); ++sent) EXPECT_LT(outbox.Take()->ByteSizeLong(), 2 * 1024 * 1024);
  EXPECT_TRUE(outbox.full());

  outbox.Acknowledge(sent);

  EXPECT_FALSE(outbox.full());
}

}  // namespace
}  // namespace taskloop::client
