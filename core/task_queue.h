#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "taskloop/core/loop_task.h"

namespace taskloop::internal {

// A FIFO of tasks with many producers and one consumer: linked chunks of slots that hold the tasks
// inline.
//
// One word, `tail_`, holds the number of slots ever claimed and three flags. So a single
// compare-and-swap gives a task its place in the order, proves that the queue is open, and tells
// exactly one producer that the consumer must be woken. The producer then fills its slot and marks
// it ready. It touches a chunk only while it owns an unready slot there, which is why the consumer
// may recycle a chunk as soon as it has run the last slot.
class TaskQueue {
 public:
  enum class Pushed { kYes, kYesWakeConsumer, kFull, kClosed };
  static constexpr size_t kNoLimit = 0;

  TaskQueue();
  ~TaskQueue();

  // Any thread. `task` is moved from only if it is accepted.
  Pushed Push(LoopTask& task, size_t limit = kNoLimit) noexcept;
  // Any thread. True if the consumer was asleep, in which case the caller must wake it.
  bool ClearAsleep();
  // Any thread. Every Push from now on is refused.
  void Close();

  // Any thread. A task is taken when it starts to run.
  uint64_t taken() const { return head_.load(std::memory_order_acquire); }
  size_t size() const;

  // Consumer only. Runs up to `count` tasks, and returns how many. It stops early at a slot that is
  // still being filled, because the thread that fills it may have been descheduled.
  size_t Run(size_t count);
  // Consumer only. Runs exactly the tasks that are queued now, and returns how many.
  size_t RunQueued();
  // Consumer only. Destroys the tasks of a closed queue.
  void Discard();
  // Consumer only. Marks the consumer asleep, unless the queue holds a task.
  bool TrySleep();

 private:
  static constexpr size_t kCacheLine = 64;
  static constexpr size_t kChunkSlots = 256;
  static constexpr size_t kMaxSpareChunks = 256;  // 4 MiB.

  static constexpr uint64_t kAsleep = 1;
  static constexpr uint64_t kClosed = 2;
  static constexpr uint64_t kGrowing = 4;  // Whoever claimed a last slot is linking the next chunk.
  static constexpr uint64_t kOneSlot = 8;

  struct alignas(kCacheLine) Slot {
    LoopTask task;
    // The slot is ready when this is its index plus one, so a recycled chunk needs no clearing.
    std::atomic<uint64_t> sequence = 0;
  };
  struct Chunk {
    std::array<Slot, kChunkSlots> slots;
    std::unique_ptr<Chunk> next;
  };

  static bool IsLastOfChunk(uint64_t index) { return index % kChunkSlots == kChunkSlots - 1; }
  bool IsFull(uint64_t index, size_t limit) const {
    return limit != kNoLimit && index >= limit && index - limit >= taken();
  }

  template <typename Consumer>
  size_t Take(size_t count, Consumer consume);
  void Grow(Chunk& last);
  void RetireHeadChunk();

  alignas(kCacheLine) std::atomic<uint64_t> tail_ = 0;
  std::atomic<Chunk*> tail_chunk_;

  alignas(kCacheLine) std::atomic<uint64_t> head_ = 0;
  std::unique_ptr<Chunk> head_chunk_;

  alignas(kCacheLine) std::mutex spares_mutex_;
  std::vector<std::unique_ptr<Chunk>> spares_;
};

inline TaskQueue::Pushed TaskQueue::Push(LoopTask& task, size_t limit) noexcept {
  uint64_t tail = tail_.load(std::memory_order_acquire);
  while (true) {
    const uint64_t index = tail / kOneSlot;
    if ((tail & kClosed) != 0) return Pushed::kClosed;
    if (IsFull(index, limit)) return Pushed::kFull;
    if ((tail & kGrowing) != 0) {
      std::this_thread::yield();
      tail = tail_.load(std::memory_order_acquire);
      continue;
    }
    Chunk* chunk = tail_chunk_.load(std::memory_order_acquire);
    const uint64_t claimed = (index + 1) * kOneSlot | (IsLastOfChunk(index) ? kGrowing : 0);
    if (!tail_.compare_exchange_weak(tail, claimed)) continue;

    if (IsLastOfChunk(index)) Grow(*chunk);
    Slot& slot = chunk->slots[index % kChunkSlots];
    std::construct_at(&slot.task, std::move(task));  // The old one is empty: no need to read it.
    slot.sequence.store(index + 1, std::memory_order_release);
    return (tail & kAsleep) != 0 ? Pushed::kYesWakeConsumer : Pushed::kYes;
  }
}

}  // namespace taskloop::internal
