#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "taskloop/core/event_loop.h"

namespace taskloop::internal {

// Pending timers, earliest first; equal deadlines keep insertion order. Not thread-safe, and it
// owns no node. places_[items_[i].id] == i, so Erase never searches. A sift touches only those two
// dense arrays, and a parent has eight children, so it meets few cache lines.
class TimerHeap {
 public:
  struct Node {
    uint64_t sequence = 0;
    uint32_t id = 0;
  };

  void Insert(Node* node, TimePoint deadline);
  void Erase(Node* node);  // It must be in the heap.

  bool empty() const { return items_.empty(); }
  size_t size() const { return items_.size(); }
  Node* first() const { return nodes_[items_.front().id]; }
  TimePoint first_deadline() const { return items_.front().deadline; }

 private:
  static constexpr size_t kArity = 8;

  struct Item {
    TimePoint deadline;
    uint32_t id;
  };

  bool IsBefore(const Item& a, const Item& b) const {
    return a.deadline != b.deadline ? a.deadline < b.deadline
                                    : nodes_[a.id]->sequence < nodes_[b.id]->sequence;
  }
  uint32_t NewId();

  // Each moves a hole towards the place where `item` belongs, and returns where it stopped.
  size_t SiftUp(size_t hole, Item item);
  size_t SiftDown(size_t hole, Item item);
  void Place(size_t index, Item item);

  std::vector<Item> items_;
  std::vector<uint32_t> places_;  // By id. For a free id, it holds the next free one.
  std::vector<Node*> nodes_;      // By id.
  uint32_t free_id_ = 0;
  uint64_t next_sequence_ = 0;
};

}  // namespace taskloop::internal
