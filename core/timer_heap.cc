#include "core/timer_heap.h"

#include <algorithm>

namespace taskloop::internal {

void TimerHeap::Insert(Node* node, TimePoint deadline) {
  node->sequence = next_sequence_++;
  const Item item = {deadline, node};
  items_.emplace_back();
  Place(SiftUp(items_.size() - 1, item), item);
}

void TimerHeap::Erase(Node* node) {
  const Item last = items_.back();
  items_.pop_back();
  if (last.node != node) Place(SiftDown(SiftUp(node->index, last), last), last);
}

size_t TimerHeap::SiftUp(size_t hole, Item item) {
  while (hole > 0) {
    const size_t parent = (hole - 1) / kArity;
    if (items_[parent] < item) break;
    Place(hole, items_[parent]);
    hole = parent;
  }
  return hole;
}

size_t TimerHeap::SiftDown(size_t hole, Item item) {
  const Item* items = items_.data();
  for (size_t child = hole * kArity + 1; child < size(); child = hole * kArity + 1) {
    const Item* earliest =
        std::min_element(items + child, items + std::min(child + kArity, size()));
    if (item < *earliest) break;
    Place(hole, *earliest);
    hole = earliest - items;
  }
  return hole;
}

void TimerHeap::Place(size_t index, Item item) {
  items_[index] = item;
  item.node->index = index;
}

}  // namespace taskloop::internal
