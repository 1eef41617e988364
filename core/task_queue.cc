#include "core/task_queue.h"

#include "core/exceptions.h"

namespace taskloop::internal {

TaskQueue::TaskQueue() : head_chunk_(std::make_unique<Chunk>()) {
  tail_chunk_ = head_chunk_.get();
  spares_.reserve(kMaxSpareChunks);
}

TaskQueue::~TaskQueue() {
  Close();
  Discard();
}

bool TaskQueue::ClearAsleep() {
  return (tail_.load() & kAsleep) != 0 && (tail_.fetch_and(~kAsleep) & kAsleep) != 0;
}

void TaskQueue::Close() { tail_.fetch_or(kClosed); }

size_t TaskQueue::size() const {
  const uint64_t head = taken();  // First, so that it cannot pass the tail.
  return tail_.load() / kOneSlot - head;
}

bool TaskQueue::TrySleep() {
  uint64_t empty = taken() * kOneSlot;
  return tail_.compare_exchange_strong(empty, empty | kAsleep);
}

template <typename Consumer>
size_t TaskQueue::Take(size_t count, Consumer consume) {
  const uint64_t first = taken();
  for (uint64_t index = first; index < first + count; ++index) {
    Slot& slot = head_chunk_->slots[index % kChunkSlots];
    if (slot.sequence.load(std::memory_order_acquire) != index + 1) {
      std::this_thread::yield();
      return index - first;
    }
    head_.store(index + 1, std::memory_order_release);
    consume(slot.task);
    slot.task.Reset();
    if (IsLastOfChunk(index)) RetireHeadChunk();
  }
  return count;
}

size_t TaskQueue::Run(size_t count) {
  return Take(count, [](LoopTask& task) { RunAndLogException(task); });
}

size_t TaskQueue::RunQueued() {
  const size_t count = size();
  for (size_t left = count; left > 0;) left -= Run(left);
  return count;
}

void TaskQueue::Discard() {
  while (size() > 0) Take(size(), [](LoopTask& /*task*/) {});
}

void TaskQueue::Grow(Chunk& last) {
  if (const std::lock_guard lock(spares_mutex_); !spares_.empty()) {
    last.next = std::move(spares_.back());
    spares_.pop_back();
  }
  if (last.next == nullptr) last.next = std::make_unique<Chunk>();
  tail_chunk_.store(last.next.get(), std::memory_order_release);
  tail_.fetch_and(~kGrowing);
}

void TaskQueue::RetireHeadChunk() {
  std::unique_ptr<Chunk> retired = std::move(head_chunk_);
  head_chunk_ = std::move(retired->next);
  const std::lock_guard lock(spares_mutex_);
  if (spares_.size() < kMaxSpareChunks) spares_.push_back(std::move(retired));
}

}  // namespace taskloop::internal
