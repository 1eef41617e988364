#pragma once

#include <optional>
#include <utility>

#include "server/rpc/stream.h"
#include "server/rpc/validation.h"

namespace taskloop::server {

// A worker's stream. A request that breaks the protocol ends it, and is not passed on.
class WorkStream final
    : public Stream<v1::WorkResponse, grpc::ServerBidiReactor<v1::WorkRequest, v1::WorkResponse>,
                    WorkerStream> {
 public:
  using Stream::Stream;

  void Read(absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> receive) override {
    receive_ = std::move(receive);
    if (!WhileOpen([this] { StartRead(&request_); }))
      std::exchange(receive_, nullptr)(std::nullopt);
  }

 private:
  void OnReadDone(bool ok) override {
    auto receive = std::exchange(receive_, nullptr);
    if (!ok) return receive(std::nullopt);
    const absl::Status valid = ValidateWorkRequest(request_, std::exchange(is_first_, false));
    if (valid.ok()) return receive(std::move(request_));
    Finish(valid);
    receive(std::nullopt);
  }

  v1::WorkRequest request_;
  absl::AnyInvocable<void(std::optional<v1::WorkRequest>)> receive_;
  bool is_first_ = true;
};

}  // namespace taskloop::server
