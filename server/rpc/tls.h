#pragma once

#include <filesystem>

#include <absl/status/status.h>

namespace taskloop::server {

// Files in PEM format. All are empty without TLS.
struct TlsFiles {
  std::filesystem::path cert;
  std::filesystem::path key;
  std::filesystem::path client_ca;  // If set, every client needs a certificate that it has signed.
};

// gRPC would start with bad files, and fail each handshake. An error names the file and the cause.
absl::Status CheckTlsFiles(const TlsFiles& files);

}  // namespace taskloop::server
