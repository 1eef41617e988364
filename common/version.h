#pragma once

#include <string>

namespace taskloop {

// Such as "0.1.0".
std::string Version();

}  // namespace taskloop
