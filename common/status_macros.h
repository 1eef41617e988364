#pragma once

#include <utility>

#include <absl/status/statusor.h>

// Returns the status of `expression` from the enclosing function, unless it is OK.
#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// ASSIGN_OR_RETURN(auto file, Open(path)) unwraps a StatusOr or returns its error.
#define ASSIGN_OR_RETURN(target, ...) \
  TASKLOOP_ASSIGN_OR_RETURN(TASKLOOP_JOIN(status_or_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TASKLOOP_ASSIGN_OR_RETURN(holder, target, ...) \
  auto holder = (__VA_ARGS__);                         \
  if (!holder.ok()) return std::move(holder).status(); \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)

#define TASKLOOP_JOIN(a, b) TASKLOOP_JOIN_EXPANDED(a, b)
#define TASKLOOP_JOIN_EXPANDED(a, b) a##b
