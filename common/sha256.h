#pragma once

#include <string>
#include <string_view>

namespace taskloop {

// The 32 bytes of the digest.
std::string Sha256(std::string_view data);

}  // namespace taskloop
