#include "common/version.h"

namespace taskloop {

std::string Version() { return TASKLOOP_VERSION; }

}  // namespace taskloop
