// gRPC's completion queue, and the threads that serve it. The callback API would be shorter, but in
// gRPC 1.51 it has at least two threads, which wake each other for every event and nap for 100 ms
// after a quiet second.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_builder.h>

namespace taskloop::server {

// gRPC's end of one call. It lasts until the call is finished and nothing is in flight.
class Rpc {
 public:
  // Called on the switchboard's threads, and never from inside a method of the Rpc.
  class Listener {
   public:
    virtual void OnReadDone(bool ok) = 0;
    virtual void OnWriteDone(bool ok) = 0;
    virtual void OnCancel() = 0;
    virtual void OnDone() = 0;  // The last that it hears, just before the Rpc is destroyed.

   protected:
    ~Listener() = default;
  };

  grpc::GenericServerContext& context() { return context_; }
  void SetListener(Listener& listener) { listener_ = &listener; }

  // One read and one write may be in flight. Finishing is owed, never overlaps a write, and is
  // last.
  void Read(grpc::ByteBuffer& message);
  void Write(const grpc::ByteBuffer& message);
  void WriteAndFinish(const grpc::ByteBuffer& message);
  void Finish(const grpc::Status& status);

 private:
  friend class Switchboard;

  enum class Event { kArrived, kRead, kWritten, kFinished, kOver };
  struct Tag {
    Rpc* rpc;
    Event event;
  };

  Rpc() = default;
  bool OnEvent(Event event, bool ok);  // Returns whether it was the last.

  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  Listener* listener_ = nullptr;
  Tag arrived_{this, Event::kArrived};
  Tag read_{this, Event::kRead};
  Tag written_{this, Event::kWritten};
  Tag finished_{this, Event::kFinished};
  Tag over_{this, Event::kOver};
  std::atomic<int> events_due_ = 3;  // Every call arrives, is finished, and is over.
  std::atomic<bool> has_arrived_or_ended_ = false;
};

class Switchboard {
 public:
  // Gives a new call its listener, or finishes it.
  using Answer = std::function<void(Rpc&)>;

  Switchboard(grpc::ServerBuilder& builder, Answer answer);
  ~Switchboard() { Join(); }

  void Start();  // Once the server has been built.
  // Once it has been shut down. Waits for the last event of every call.
  void Join();

 private:
  void AwaitCall();
  void Serve();
  void Release();

  const Answer answer_;
  grpc::AsyncGenericService service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::atomic<int> users_ = 1;  // Of the queue: the server, and each Rpc.
  std::vector<std::jthread> threads_;
};

}  // namespace taskloop::server
