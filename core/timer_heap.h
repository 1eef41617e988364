#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "taskloop/core/event_loop.h"

namespace taskloop::internal {

// Pending timers, earliest first; equal deadlines keep insertion order. Not thread-safe, and it
// owns no node. items_[i].node->index == i, so Erase never searches. Deadlines sit in the array and
// a parent has four children, so a sift reads few cache lines.
class TimerHeap {
 public:
  struct Node {
    size_t index = 0;
    uint64_t sequence = 0;
  };

  void Insert(Node* node, TimePoint deadline);
  void Erase(Node* node);  // It must be in the heap.

  bool empty() const { return items_.empty(); }
  size_t size() const { return items_.size(); }
  Node* first() const { return items_.front().node; }
  TimePoint first_deadline() const { return items_.front().deadline; }

 private:
  static constexpr size_t kArity = 4;

  struct Item {
    bool operator<(const Item& other) const {
      return deadline != other.deadline ? deadline < other.deadline
                                        : node->sequence < other.node->sequence;
    }
    TimePoint deadline;
    Node* node;
  };

  // Each moves a hole towards the place where `item` belongs, and returns where it stopped.
  size_t SiftUp(size_t hole, Item item);
  size_t SiftDown(size_t hole, Item item);
  void Place(size_t index, Item item);

  std::vector<Item> items_;
  uint64_t next_sequence_ = 0;
};

}  // namespace taskloop::internal
