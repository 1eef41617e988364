#pragma once

#include <memory>
#include <vector>

#include <grpcpp/impl/service_type.h>

#include "server/rpc/front_door.h"

namespace taskloop::server {

// The four services of the API.
std::vector<std::unique_ptr<grpc::Service>> MakeServices(FrontDoor& door);

}  // namespace taskloop::server
