// Offers the handler "shout", which returns its payload in capitals.

#include <iostream>
#include <string>

#include <absl/strings/ascii.h>

#include <taskloop/client/worker.h>

absl::StatusOr<std::string> Shout(taskloop::client::Attempt& attempt) {
  if (attempt.payload().empty()) return absl::InvalidArgumentError("nothing to shout");
  return absl::AsciiStrToUpper(attempt.payload());
}

absl::Status Work() {
  const auto client = taskloop::client::Client::Connect();
  if (!client.ok()) return client.status();
  taskloop::client::Worker worker(*client, {.slots = 10});
  worker.Handle("shout", Shout);
  return worker.Run();
}

int main() {
  const absl::Status status = Work();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
