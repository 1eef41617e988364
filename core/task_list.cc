#include "core/task_list.h"

#include <utility>

#include "core/exceptions.h"

namespace taskloop::internal {

bool TaskList::Add(LoopTask& task) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  tasks_.push_back(std::move(task));
  return true;
}

bool TaskList::Run() {
  bool ran = false;
  for (std::vector<LoopTask> tasks = Take(); !tasks.empty(); tasks = Take()) {
    for (LoopTask& task : tasks) RunAndLogException(task);
    ran = true;
  }
  return ran;
}

void TaskList::RunAndClose() {
  while (!CloseIfEmpty()) Run();
}

void TaskList::DiscardAndClose() {
  while (!CloseIfEmpty()) Take();
}

std::vector<LoopTask> TaskList::Take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(tasks_, {});
}

bool TaskList::CloseIfEmpty() {
  const std::lock_guard lock(mutex_);
  closed_ = tasks_.empty();
  return closed_;
}

}  // namespace taskloop::internal
