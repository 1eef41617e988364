#include "core/timer_heap.h"

#include <algorithm>
#include <utility>

namespace taskloop::internal {

void TimerHeap::Insert(Node* node, TimePoint deadline) {
  node->sequence = next_sequence_++;
  node->id = NewId();
  nodes_[node->id] = node;
  const Item item = {deadline, node->id};
  items_.emplace_back();
  Place(SiftUp(items_.size() - 1, item), item);
}

void TimerHeap::Erase(Node* node) {
  const Item last = items_.back();
  items_.pop_back();
  if (last.id != node->id) Place(SiftDown(SiftUp(places_[node->id], last), last), last);
  places_[node->id] = std::exchange(free_id_, node->id);
}

inline uint32_t TimerHeap::NewId() {
  if (free_id_ == places_.size()) {
    places_.push_back(free_id_ + 1);
    nodes_.emplace_back();
  }
  return std::exchange(free_id_, places_[free_id_]);
}

inline size_t TimerHeap::SiftUp(size_t hole, Item item) {
  while (hole > 0) {
    const size_t parent = (hole - 1) / kArity;
    if (IsBefore(items_[parent], item)) break;
    Place(hole, items_[parent]);
    hole = parent;
  }
  return hole;
}

inline size_t TimerHeap::SiftDown(size_t hole, Item item) {
  const auto is_before = [this](const Item& a, const Item& b) { return IsBefore(a, b); };
  const Item* items = items_.data();
  for (size_t child = hole * kArity + 1; child < size(); child = hole * kArity + 1) {
    const Item* earliest =
        std::min_element(items + child, items + std::min(child + kArity, size()), is_before);
    if (IsBefore(item, *earliest)) break;
    Place(hole, *earliest);
    hole = earliest - items;
  }
  return hole;
}

inline void TimerHeap::Place(size_t index, Item item) {
  items_[index] = item;
  places_[item.id] = static_cast<uint32_t>(index);
}

}  // namespace taskloop::internal
