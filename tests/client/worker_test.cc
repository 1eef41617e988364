#include "taskloop/client/worker.h"

#include <atomic>
#include <future>
#include <latch>
#include <stdexcept>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/client/test_server.h"

namespace taskloop::client {
namespace {

void AwaitStop(const Attempt& attempt) {
  std::latch stopped(1);
  const std::stop_callback on_stop(attempt.stop_token(), [&] { stopped.count_down(); });
  stopped.wait();
}

class WorkerTest : public testing::Test {
 protected:
  ~WorkerTest() override { worker.Stop(); }

  void Offer(Handler handler) {
    worker.Handle("job", std::move(handler));
    worker_end = std::async(std::launch::async, [this] { return worker.Run(); });
  }

  int64_t Submit(const std::string& payload = "", int max_attempts = 1) const {
    v1::SubmitRequest request;
    request.mutable_task()->mutable_handler()->set_name("job");
    request.mutable_task()->mutable_handler()->set_payload(payload);
    request.mutable_task()->mutable_retry()->set_max_attempts(max_attempts);
    request.mutable_task()->mutable_retry()->mutable_initial_backoff()->set_nanos(1);
    return client.Submit(request).value().id();
  }

  // Also collects `output`.
  v1::Execution Await(int64_t id) {
    v1::WatchRequest request;
    request.set_execution_id(id);
    v1::Execution latest;
    EXPECT_EQ(client.Watch(request,
                           [&](const v1::Event& event) {
                             if (event.has_execution()) latest = event.execution();
                             output += event.output().data();
                             return absl::OkStatus();
                           }),
              absl::OkStatus());
    return latest;
  }

  TestServer server;
  Client client = server.Connect();
  std::string output;
  std::latch started{1};
  std::latch may_finish{1};
  std::atomic<int> calls = 0;
  Worker worker{client, {.slots = 500, .threads = 3}};
  std::future<absl::Status> worker_end;
};

TEST_F(WorkerTest, ResultAndMoreOutputThanItBuffersReachTheClient) {
  const std::string noise(12 * 1024 * 1024, 'x');
  Offer([&](Attempt& attempt) {
    attempt.Write(noise);
    return attempt.payload() + "!";
  });

  EXPECT_EQ(Await(Submit("hello")).result(), "hello!");
  EXPECT_TRUE(output == noise);
}

TEST_F(WorkerTest, ErrorsAreRetriedUnlessTheArgumentIsInvalid) {
  Offer([](Attempt& attempt) -> absl::StatusOr<std::string> {
    if (attempt.payload() == "throw") throw std::runtime_error("boom \xff");
    return absl::InvalidArgumentError("no such image");
  });

  const v1::Execution thrown = Await(Submit("throw", 3));
  EXPECT_EQ(thrown.attempts_size(), 3);
  EXPECT_THAT(thrown.message(), testing::HasSubstr("boom"));
  EXPECT_EQ(Await(Submit("invalid", 3)).attempts_size(), 1);
}

TEST_F(WorkerTest, ResultOverTheLimitFailsOnlyItsOwnExecution) {
  Offer([](Attempt& attempt) { return std::string(std::stoul(attempt.payload()), 'x'); });

  EXPECT_THAT(Await(Submit("20000000")).message(), testing::HasSubstr("1 MiB"));
  EXPECT_EQ(Await(Submit("1048576")).state(), v1::Execution::STATE_SUCCEEDED);
}

TEST_F(WorkerTest, CancelReachesTheHandler) {
  Offer([this](Attempt& attempt) {
    started.count_down();
    AwaitStop(attempt);
    return absl::CancelledError("stopped");
  });
  v1::CancelRequest cancel;
  cancel.add_ids(Submit());
  started.wait();

  ASSERT_TRUE(client.Cancel(cancel).ok());

  EXPECT_EQ(Await(cancel.ids(0)).state(), v1::Execution::STATE_CANCELLED);
}

TEST_F(WorkerTest, WhatEndsWhileTheServerIsDownIsReportedOnce) {
  Offer([this](Attempt& attempt) {
    attempt.Write("before ");
    started.count_down();
    may_finish.wait();
    attempt.Write("during");
    return "done";
  });
  const int64_t id = Submit();
  started.wait();

  server.Kill();
  may_finish.count_down();
  server.Start();

  EXPECT_EQ(Await(id).result(), "done");
  EXPECT_EQ(output, "before during");
}

TEST_F(WorkerTest, DrainFinishesWhatItHolds) {
  Offer([this](Attempt&) {
    started.count_down();
    may_finish.wait();
    return "done";
  });
  const int64_t id = Submit();
  started.wait();

  worker.Drain();
  may_finish.count_down();

  EXPECT_EQ(worker_end.get(), absl::OkStatus());
  EXPECT_EQ(client.GetExecution(id)->result(), "done");
}

TEST_F(WorkerTest, StopLeavesItsAttemptsInterrupted) {
  Offer([this](Attempt& attempt) {
    started.count_down();
    AwaitStop(attempt);
    return "too late";
  });
  const int64_t id = Submit();
  started.wait();

  worker.Stop();

  EXPECT_EQ(worker_end.get(), absl::OkStatus());
  EXPECT_EQ(Await(id).attempts(0).outcome(), v1::Attempt::OUTCOME_INTERRUPTED);
}

TEST_F(WorkerTest, EachOfManyTasksIsHandledOnce) {
  Offer([this](Attempt&) { return std::to_string(++calls); });
  v1::SubmitBatchRequest batch;
  for (int i = 0; i < 3000; ++i) batch.add_tasks()->mutable_handler()->set_name("job");
  const v1::SubmitBatchResponse accepted = client.SubmitBatch(batch).value();

  int succeeded = 0;
  ASSERT_TRUE(client
                  .Wait({accepted.ids().data(), 3000},
                        [&](const v1::Execution& execution) {
                          if (execution.state() == v1::Execution::STATE_SUCCEEDED) ++succeeded;
                          return absl::OkStatus();
                        })
                  .ok());

  EXPECT_EQ(succeeded, 3000);
  EXPECT_EQ(calls, 3000);
}

}  // namespace
}  // namespace taskloop::client
