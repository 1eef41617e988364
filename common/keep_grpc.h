#pragma once

#include <grpc/grpc.h>

namespace taskloop {

// gRPC shuts down with its last server or channel, and then waits for a poller that sleeps for up
// to 10 s after a write has found its socket full. After this call it never shuts down.
inline void KeepGrpcUntilExit() { grpc_init(); }

}  // namespace taskloop
