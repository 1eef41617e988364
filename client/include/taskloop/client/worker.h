// Runs tasks in this process.
//
//   Worker worker(client, {.queue = "images", .slots = 4});
//   worker.Handle("resize", [](Attempt& attempt) { return Resize(attempt.payload()); });
//   absl::Status ended = worker.Run();
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "taskloop/client/client.h"

namespace taskloop::client {

// One attempt of a task. Any thread may use it until its handler returns.
class Attempt {
 public:
  virtual int64_t execution_id() const = 0;
  virtual int32_t number() const = 0;  // From 1.
  virtual const v1::Task& task() const = 0;
  const std::string& payload() const { return task().handler().payload(); }

  // Stopped when the attempt is cancelled, times out or is lost. The handler should then return.
  virtual std::stop_token stop_token() const = 0;

  // Adds to the live output. Blocks while the server is far behind.
  virtual void Write(std::string_view data, v1::Output::Stream stream) = 0;
  void Write(std::string_view data) { Write(data, v1::Output::STREAM_STDERR); }

  // `fraction` goes from 0 to 1. Cheap to call often, since only the latest is sent.
  virtual void SetProgress(double fraction, std::string_view message) = 0;

 protected:
  ~Attempt() = default;
};

// Returns the task's result. An error or an exception fails the attempt, and INVALID_ARGUMENT also
// rules out retries.
using Handler = std::function<absl::StatusOr<std::string>(Attempt&)>;

struct WorkerOptions {
  std::string queue;  // Defaults to "default".
  std::string name;   // Defaults to HOST:PID.
  // The most attempts held at once.
  int slots = 1;
  // The most handlers that run at once. Defaults to one for each slot, up to 64. For very short
  // tasks, many slots and few threads are fastest.
  int threads = 0;
  // How long the server keeps this worker's attempts for it after the connection breaks.
  absl::Duration reconnect_grace = absl::Seconds(15);
};

// Handlers keep running while the server is away, and what they reported is sent when it is back.
class Worker {
 public:
  Worker(const Client& client, const WorkerOptions& options);
  ~Worker();  // Not during Run.

  // Before Run. The handler is called on several threads at once.
  void Handle(std::string name, Handler handler);

  // Works until Drain or Stop, or until the server refuses this worker or cannot be reached the
  // first time. Call it once. No handler is running when it returns.
  absl::Status Run();

  // From any thread: finishes and reports what it holds, and takes nothing more.
  void Drain();
  // From any thread: asks the handlers to stop, and leaves their attempts as INTERRUPTED.
  void Stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace taskloop::client
