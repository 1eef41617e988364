#include "core/process/supervisor/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace taskloop::supervision {
namespace {

struct Lineage {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
};

std::optional<Lineage> ReadLineage(pid_t pid) {
  std::array<char, 32> path{};
  std::snprintf(path.data(), path.size(), "/proc/%d/stat", pid);
  const int fd = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return std::nullopt;
  std::array<char, 256> line{};
  const ssize_t size = read(fd, line.data(), line.size() - 1);
  close(fd);

  // The line is "PID (NAME) STATE PARENT GROUP ...", and NAME may hold any character.
  const char* name_end = size > 0 ? std::strrchr(line.data(), ')') : nullptr;
  Lineage lineage{.pid = pid};
  if (name_end == nullptr ||
      std::sscanf(name_end, ") %*c %d %d", &lineage.parent, &lineage.group) != 2) {
    return std::nullopt;
  }
  return lineage;
}

std::multimap<pid_t, Lineage> ProcessesByParent() {
  std::multimap<pid_t, Lineage> processes;
  DIR* proc = opendir("/proc");
  if (proc == nullptr) return processes;
  while (const dirent* entry = readdir(proc)) {
    const pid_t pid = std::atoi(entry->d_name);
    if (pid <= 0) continue;
    if (const auto lineage = ReadLineage(pid)) processes.emplace(lineage->parent, *lineage);
  }
  closedir(proc);
  return processes;
}

// Arguments for kill() that reach each descendant once. They name process groups, so that a
// process which forks after /proc was read does not get its child away. A command has a session
// of its own, so these groups hold no stranger.
//
// Parents come first. Otherwise a shell could see its child end, and exit with 0 before its turn.
std::vector<pid_t> DescendantTargets() {
  auto processes = ProcessesByParent();
  const pid_t own_group = getpgrp();
  std::vector<pid_t> targets;
  std::set<pid_t> seen;
  for (std::vector<pid_t> parents = {getpid()}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto node = processes.extract(parent)) {
      const Lineage& child = node.mapped();
      // A process that is being removed shows a group below 2, which kill() would misread.
      const pid_t target = child.group == own_group || child.group < 2 ? child.pid : -child.group;
      if (seen.insert(target).second) targets.push_back(target);
      parents.push_back(child.pid);
    }
  }
  return targets;
}

// Gives up after a while, since a descendant may have slipped past the signal.
void AwaitChild() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  const timespec patience{.tv_nsec = 50'000'000};
  sigtimedwait(&signals, nullptr, &patience);
}

int64_t Micros(const timeval& time) { return time.tv_sec * int64_t{1'000'000} + time.tv_usec; }

}  // namespace

void ProcessTree::AdoptOrphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void ProcessTree::Reap() {
  int status = 0;
  rusage usage{};
  pid_t pid = 0;
  while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
    report_.cpu_micros += Micros(usage.ru_utime) + Micros(usage.ru_stime);
    report_.peak_memory_bytes =
        std::max(report_.peak_memory_bytes, usage.ru_maxrss * int64_t{1024});
    if (pid == command_ && !command_ended_) {
      command_ended_ = true;
      report_.code = status;
    }
  }
  empty_ = pid < 0;
}

void ProcessTree::Terminate() {
  for (const pid_t target : DescendantTargets()) {
    kill(target, SIGTERM);
    kill(target, SIGCONT);
  }
}

void ProcessTree::Kill() {
  if (!empty_) Reap();
  while (!empty_) {
    for (const pid_t target : DescendantTargets()) kill(target, SIGKILL);
    AwaitChild();
    Reap();
  }
}

}  // namespace taskloop::supervision
