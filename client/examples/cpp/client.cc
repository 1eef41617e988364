// Runs its arguments as a command on the server, and shows the output as it comes.

#include <iostream>

#include <taskloop/client/client.h>

namespace v1 = taskloop::v1;

absl::Status ShowOutput(const v1::Event& event) {
  const v1::Output& output = event.output();
  std::ostream& stream = output.stream() == v1::Output::STREAM_STDERR ? std::cerr : std::cout;
  stream << output.data() << std::flush;
  return absl::OkStatus();
}

absl::Status Run(const v1::SubmitRequest& request) {
  const auto client = taskloop::client::Client::Connect();
  if (!client.ok()) return client.status();
  const absl::StatusOr<v1::Execution> ended = client->Run(request, ShowOutput);
  if (!ended.ok() || ended->state() == v1::Execution::STATE_SUCCEEDED) return ended.status();
  return absl::UnknownError(ended->message());
}

int main(int argc, char** argv) {
  v1::SubmitRequest request;
  request.mutable_task()->mutable_command()->mutable_argv()->Add(argv + 1, argv + argc);

  const absl::Status status = Run(request);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
