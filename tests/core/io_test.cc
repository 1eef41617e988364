#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "taskloop/core/unique_fd.h"
#include "tests/core/captured_log.h"
#include "tests/core/loop_fixtures.h"

namespace taskloop {
namespace {

UniqueFd Readable() { return UniqueFd(eventfd(1, EFD_CLOEXEC)); }
UniqueFd Unreadable() { return UniqueFd(eventfd(0, EFD_CLOEXEC)); }
void IgnoreReadiness(uint32_t /*ready*/) {}

class Readiness : public ManualLoopTest {
 protected:
  void Watch(const UniqueFd& fd, EventLoop::IoCallback callback) {
    const Future<void> registered = loop.Register(fd.get(), EPOLLIN, std::move(callback));
    if (!loop.InEventLoop()) manual.RunRound();
    ASSERT_TRUE(registered.IsDone());
    EXPECT_OK(registered.Wait());
  }

  // Two descriptors are ready in one round. Whichever comes first calls `act` on the other.
  template <typename F>
  int CallbacksWhenTheFirst(F act) {
    std::array<UniqueFd, 2> fds = {Readable(), Readable()};
    int callbacks = 0;
    InRound([&] {
      for (const int i : {0, 1}) {
        Watch(fds[i], [&, i](uint32_t /*ready*/) {
          if (++callbacks == 1) act(fds[1 - i]);
        });
      }
    });
    manual.RunRound();
    return callbacks;
  }
};

TEST_F(Readiness, IsReportedInEveryRoundUntilItEnds) {
  const UniqueFd fd = Readable();
  std::vector<uint32_t> reports;
  Watch(fd, [&](uint32_t ready) { reports.push_back(ready); });

  manual.RunRound();
  manual.RunRound();
  eventfd_t value = 0;
  eventfd_read(fd.get(), &value);
  manual.RunRound();
  InRound([&] { EXPECT_OK(loop.Modify(fd.get(), EPOLLOUT)); });
  InRound([&] { loop.Unregister(fd.get()); });
  manual.RunRound();

  EXPECT_THAT(reports, ElementsAre(EPOLLIN, EPOLLIN, EPOLLOUT));
}

TEST_F(Readiness, ACallbackMayUnregisterItself) {
  const UniqueFd fd = Readable();
  const auto calls = std::make_shared<int>(0);
  Watch(fd, [&, calls](uint32_t /*ready*/) {
    loop.Unregister(fd.get());
    ++*calls;
  });

  manual.RunRound();
  manual.RunRound();

  EXPECT_EQ(*calls, 1);
  EXPECT_EQ(calls.use_count(), 1);
}

TEST_F(Readiness, ReachesEveryReadyDescriptor) {
  EXPECT_EQ(CallbacksWhenTheFirst([](UniqueFd& /*other*/) {}), 2);
}

TEST_F(Readiness, IsNotDeliveredAfterUnregister) {
  EXPECT_EQ(CallbacksWhenTheFirst([&](UniqueFd& other) { loop.Unregister(other.get()); }), 1);
}

TEST_F(Readiness, IsNotDeliveredOnceItIsUnwanted) {
  EXPECT_EQ(CallbacksWhenTheFirst([&](UniqueFd& other) { EXPECT_OK(loop.Modify(other.get(), 0)); }),
            1);
}

TEST_F(Readiness, IsNotDeliveredToTheNextOwnerOfTheNumber) {
  const auto reuse = [&](UniqueFd& other) {
    loop.Unregister(other.get());
    ASSERT_EQ(dup2(Unreadable().get(), other.get()), other.get());
    Watch(other, [](uint32_t /*ready*/) { FAIL() << "a stale event"; });
  };
  EXPECT_EQ(CallbacksWhenTheFirst(reuse), 1);
}

TEST_F(Readiness, ACallbackThatThrowsIsLogged) {
  const CapturedLog log;
  const UniqueFd fd = Readable();
  Watch(fd, [](uint32_t /*ready*/) { throw std::runtime_error("in io"); });
  InRound(Note("task"));
  EXPECT_THAT(log.text(), HasSubstr("in io"));
  EXPECT_THAT(events, ElementsAre("task"));
}

TEST(Register, WakesASleepingLoopWhenTheDescriptorIsReady) {
  const UniqueFd fd = Unreadable();
  Promise<uint32_t> reported;
  EventLoop loop;
  EXPECT_OK(
      loop.Register(fd.get(), EPOLLIN, [&](uint32_t ready) { reported.Complete(ready); }).Wait());

  eventfd_write(fd.get(), 1);

  EXPECT_EQ(reported.future().Wait().value(), EPOLLIN);
}

TEST(Register, SaysWhyItFailed) {
  const UniqueFd fd = Unreadable();
  EventLoop loop;
  EventLoop without_io({.io = EventLoop::Io::kNone});
  EXPECT_THAT(loop.Register(-1, EPOLLIN, IgnoreReadiness).Wait().ToString(),
              HasSubstr("cannot watch descriptor -1: Bad file descriptor"));
  EXPECT_EQ(loop.Register(fd.get(), EPOLLIN, nullptr).Wait().code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(loop.Submit([&] { return loop.Modify(fd.get(), EPOLLIN); }).Wait().code(),
            StatusCode::kNotFound);
  EXPECT_OK(loop.Register(fd.get(), EPOLLIN, IgnoreReadiness).Wait());
  EXPECT_EQ(loop.Register(fd.get(), EPOLLIN, IgnoreReadiness).Wait().code(),
            StatusCode::kAlreadyExists);
  EXPECT_THAT(without_io.Register(fd.get(), EPOLLIN, IgnoreReadiness).Wait().ToString(),
              HasSubstr("no I/O"));
}

TEST(UniqueFd, ClosesOnlyWhatItStillOwns) {
  const auto is_open = [](int fd) { return fcntl(fd, F_GETFD) != -1; };
  UniqueFd first = Readable();
  UniqueFd second = Readable();
  const int kept = first.get();
  const int replaced = second.get();

  second = std::move(first);
  EXPECT_FALSE(is_open(replaced));
  EXPECT_EQ(second.Release(), kept);
  EXPECT_FALSE(second);
  EXPECT_TRUE(is_open(kept));

  {
    const UniqueFd last(kept);
  }
  EXPECT_FALSE(is_open(kept));
}

}  // namespace
}  // namespace taskloop
