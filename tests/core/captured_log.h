#pragma once

#include <memory>
#include <sstream>
#include <string>

#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

namespace taskloop {

// Collects what is logged while it exists.
class CapturedLog {
 public:
  CapturedLog() {
    spdlog::set_default_logger(std::make_shared<spdlog::logger>(
        "captured", std::make_shared<spdlog::sinks::ostream_sink_mt>(stream_)));
  }
  ~CapturedLog() { spdlog::set_default_logger(previous_); }

  std::string text() const { return stream_.str(); }

 private:
  const std::shared_ptr<spdlog::logger> previous_ = spdlog::default_logger();
  std::ostringstream stream_;
};

}  // namespace taskloop
