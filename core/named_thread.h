#pragma once

#include <functional>
#include <string>
#include <thread>

#include <absl/status/statusor.h>

namespace taskloop::internal {

// The default thread factory. Linux keeps the first 15 bytes of the name.
absl::StatusOr<std::thread> StartNamedThread(const std::string& name, std::function<void()> body);

}  // namespace taskloop::internal
