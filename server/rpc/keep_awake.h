#pragma once

#include <thread>

#include <grpcpp/server.h>

namespace taskloop::server {

// A thread that runs gRPC's callbacks naps for 100 ms after a second without one. On a quiet server
// they all nap together, and about one call in eleven would wait for them. So the thread returned
// here asks `server` for its health, in process, a little more often than once a second.
std::jthread KeepAwake(grpc::Server& server);

}  // namespace taskloop::server
