#include "taskloop/client/client.h"

#include <gtest/gtest.h>

#include "tests/client/test_server.h"

namespace taskloop::client {
namespace {

v1::SubmitRequest ShellRequest(const std::string& script) {
  v1::SubmitRequest request;
  for (const std::string& word : {std::string("/bin/sh"), std::string("-c"), script}) {
    request.mutable_task()->mutable_command()->add_argv(word);
  }
  return request;
}

TEST(Client, BadOptionsAreRefusedBeforeAnyCall) {
  for (const char* server :
       {"localhost", "http://localhost:7717", "localhost:0", "unix:", "unix:socket,"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Client::Connect({.server = server}).status())) << server;
  }
  EXPECT_FALSE(Client::Connect({.token = "two\nlines"}).ok());
  EXPECT_FALSE(Client::Connect({.tls_cert = "without-its-key.pem"}).ok());
  EXPECT_FALSE(Client::Connect({.tls_ca = "/dev/null"}).ok());
}

TEST(Client, FailedTaskIsAResult) {
  const TestServer server;
  std::string output;

  const auto ended =
      server.Connect().Run(ShellRequest("echo hi; exit 3"), [&](const v1::Event& event) {
        output += event.output().data();
        return absl::OkStatus();
      });

  ASSERT_TRUE(ended.ok()) << ended.status();
  EXPECT_EQ(ended->attempts(0).exit_code(), 3);
  EXPECT_EQ(output, "hi\n");
}

TEST(Client, ReceiversErrorEndsTheCallButNotTheTask) {
  const TestServer server;
  const Client client = server.Connect();
  std::vector<int64_t> ids;

  const auto ended = client.Run(ShellRequest("true"), [&](const v1::Event& event) {
    ids.push_back(event.execution().id());
    return absl::UnavailableError("not now");
  });

  EXPECT_EQ(ended.status(), absl::UnavailableError("not now"));
  ASSERT_EQ(ids.size(), 1);
  EXPECT_TRUE(client
                  .Wait(ids,
                        [](const v1::Execution& execution) {
                          EXPECT_EQ(execution.state(), v1::Execution::STATE_SUCCEEDED);
                          return absl::OkStatus();
                        })
                  .ok());
}

TEST(Client, NextCallWorksAsSoonAsTheServerIsBack) {
  TestServer server;
  const Client client = server.Connect();
  server.Kill();
  EXPECT_TRUE(absl::IsUnavailable(client.GetServerStatus().status()));

  server.Start();

  EXPECT_EQ(client.GetServerStatus().status(), absl::OkStatus());
}

TEST(Client, SubmissionWaitsForAServerThatWasThereBefore) {
  TestServer server;
  ConnectOptions options = server.options();
  int reconnections = 0;
  options.on_disconnect = [&](const absl::Status&) { server.Start(); };
  options.on_reconnect = [&] { ++reconnections; };
  const Client client = Client::Connect(options).value();
  ASSERT_TRUE(client.GetServerStatus().ok());
  server.Kill();

  EXPECT_EQ(client.Run(ShellRequest("true")).value().state(), v1::Execution::STATE_SUCCEEDED);
  EXPECT_EQ(reconnections, 1);
}

TEST(Client, WatchExecutionsSeesChangesOnceSubscribed) {
  const TestServer server;
  const Client client = server.Connect();
  int64_t id = 0;

  const absl::Status end = client.WatchExecutions({}, [&](const v1::WatchExecutionsResponse& news) {
    if (id == 0) id = client.Submit(ShellRequest("true")).value().id();
    return news.executions().empty()
               ? absl::OkStatus()
               : absl::CancelledError(std::to_string(news.executions(0).id()));
  });

  EXPECT_EQ(end, absl::CancelledError(std::to_string(id)));
}

}  // namespace
}  // namespace taskloop::client
