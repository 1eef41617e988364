#include "server/daemon/restart.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

namespace taskloop::server {
namespace {

constexpr const char* kRestartedVariable = "_TASKLOOPD_RESTARTED";

}  // namespace

void Restart(char** argv) {
  std::string marker = std::string(kRestartedVariable) + "=1";
  std::vector<char*> variables;
  if (!HasRestarted()) variables.push_back(marker.data());
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  // By its name, since an upgrade may have replaced it, and the supervisor with it.
  std::error_code unknown;
  std::string program = std::filesystem::read_symlink("/proc/self/exe", unknown);
  program = program.substr(0, program.rfind(" (deleted)"));

  close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);  // Not every library asks for it.
  execve(program.c_str(), argv, variables.data());
  std::_Exit(EXIT_FAILURE);
}

bool HasRestarted() { return std::getenv(kRestartedVariable) != nullptr; }

void ReapLeftovers() {
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
}

}  // namespace taskloop::server
