// Workflows and handlers that wait, for the simulation.
#pragma once

#include <string>
#include <vector>

#include "common/proto_time.h"
#include "tests/server/engine/simulated_worker.h"

namespace taskloop::server {

inline constexpr const char* kThreeLines = "a\r\n\nb\nc";

// Its script survives being given an input.
inline v1::Task StepTask(const std::string& name, const Script& script = {}) {
  v1::Task task = CommandTask(name);
  task.mutable_command()->clear_input();
  task.mutable_command()->add_argv(script.Text());
  return task;
}

inline v1::Step& AddStep(v1::Task& workflow, const std::string& name, v1::Task task,
                         const std::vector<std::string>& needs = {}) {
  v1::Step& step = *workflow.mutable_workflow()->add_steps();
  step.set_name(name);
  *step.mutable_task() = std::move(task);
  step.mutable_needs()->Add(needs.begin(), needs.end());
  return step;
}

// Acts out a handler whose name is its program, and whose result is kThreeLines. Each letter is:
//
//   c  a checkpoint        k  two children, of which one is in the queue "other"
//   z  a short sleep       w  a child that is a workflow
//   s  the signal "go"     f  a long child, for which it does not wait
//   r  a child that does the same as itself
//   R  two such children
inline std::vector<v1::Report> ActOutProgram(const v1::Assignment& given, absl::Time now) {
  std::vector<v1::Report> reports;
  v1::Suspension wait;
  const auto await_child = [&](const std::string& name, v1::Task task, const char* queue = "") {
    if (given.children().contains(name)) return;
    v1::Child& child = *wait.add_children();
    child.set_name(name);
    child.set_queue(queue);
    *child.mutable_task() = std::move(task);
  };
  const std::string& program = given.task().name();
  for (size_t i = 0; i < program.size() && wait.ByteSizeLong() == 0; ++i) {
    const char letter = program[i];
    const std::string name = letter + std::to_string(i);
    if (std::string_view("czf").find(letter) != std::string_view::npos) {
      if (given.checkpoints().contains(name)) continue;
      reports.emplace_back().mutable_checkpoint()->set_name(name);
      if (letter != 'c') *wait.mutable_until() = ToProto(now + absl::Milliseconds(200));
    }
    if (letter == 'f') await_child(name, CommandTask("long", {.millis = 60'000}), "other");
    if (letter == 's' && !given.signals().contains("go")) wait.add_signals("go");
    if (letter == 'r') await_child(name, HandlerTask(program));
    if (letter == 'R') await_child(name + "a", HandlerTask(program));
    if (letter == 'R') await_child(name + "b", HandlerTask(program));
    if (letter == 'k') await_child(name + "a", HandlerTask("c"));
    if (letter == 'k') await_child(name + "b", CommandTask("far", {.output_size = 5}), "other");
    if (letter == 'w') {
      v1::Task workflow;
      AddStep(workflow, "only", StepTask("nested")).set_queue("other");
      await_child(name, workflow);
    }
  }
  v1::Completion& completion = *reports.emplace_back().mutable_completion();
  completion.set_result(kThreeLines);
  if (wait.ByteSizeLong() > 0) *completion.mutable_suspension() = wait;
  return reports;
}

inline void RunPrograms(Simulation& sim, SimulatedWorker& worker) {
  worker.last_reports = [&sim](const v1::Assignment& given) {
    return ActOutProgram(given, sim.clock().Stamp());
  };
  worker.Connect();
}

}  // namespace taskloop::server
