// How a server that is losing its lease stops everything at once: it replaces itself with a new run
// of the same program, under the same process id. That closes its ports and connections, and the
// supervisors kill their commands as they would after a crash.
#pragma once

namespace taskloop::server {

// Any thread. It waits for nothing, not even the log.
[[noreturn]] void Restart(char** argv);

bool HasRestarted();

// Collects the supervisors of the last run that have exited. Only before any command has started.
void ReapLeftovers();

}  // namespace taskloop::server
