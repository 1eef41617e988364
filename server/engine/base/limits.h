#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <absl/time/time.h>

namespace taskloop::server {

// What the operator allows the whole server, with the defaults of the flags that say so.
struct Limits {
  int max_commands = 16;
  int max_http_calls = 256;
  int64_t max_queued = 5'000'000;
  int64_t room_for_children = 1'000'000;  // Past `max_queued`. It has no flag.
  absl::Duration retention = absl::Hours(7 * 24);
  int64_t max_finished = 1'000'000;
  int64_t max_store_size = int64_t{10} << 30;
  // What the tasks that run on this machine share. "gpu" is the number of `gpus`.
  std::map<std::string, double> resources;
  std::vector<std::string> gpus;
};

}  // namespace taskloop::server
