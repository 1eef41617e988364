#pragma once

#include <mutex>
#include <vector>

#include "taskloop/core/loop_task.h"

namespace taskloop::internal {

// Tasks kept for a step of shutdown. Unlike TaskQueue it closes only once it is empty, so its tasks
// may add more. Any thread adds; the loop does the rest.
class TaskList {
 public:
  // False if it is closed. `task` is moved from only if it is accepted.
  bool Add(LoopTask& task);

  // Runs tasks, in order, until none is left. True if there were any.
  bool Run();
  void RunAndClose();
  void DiscardAndClose();

 private:
  std::vector<LoopTask> Take();
  bool CloseIfEmpty();

  std::mutex mutex_;
  std::vector<LoopTask> tasks_;
  bool closed_ = false;
};

}  // namespace taskloop::internal
