#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "core/own_lane.h"
#include "core/spares.h"
#include "taskloop/core/loop_task.h"

namespace taskloop::internal {

// A FIFO of tasks with many producers and one consumer. It has two lanes, which hold the tasks
// inline.
//
// The shared lane is for any thread. It is made of linked chunks of slots, each a cache line. One
// word, `tail_`, holds the number of slots ever claimed and three flags. So a single
// compare-and-swap gives a task its place in the order, proves that the queue is open, and tells
// exactly one producer that the consumer must be woken. The producer then fills its slot, and marks
// it ready with its index plus one. It touches a chunk only while it owns an unready slot there,
// which is why the consumer may recycle a chunk as soon as it has run the last slot.
//
// The own lane spares the consumer that compare-and-swap. A task's turn there is how many shared
// slots had been claimed before it. It runs after exactly those, so the two lanes make one order.
class TaskQueue {
 public:
  enum class Pushed { kYes, kYesWakeConsumer, kFull, kClosed };
  static constexpr size_t kNoLimit = 0;

  TaskQueue();
  ~TaskQueue();

  // Any thread. `task` is moved from only if it is accepted. The limit is on the shared lane.
  Pushed Push(LoopTask& task, size_t limit = kNoLimit) noexcept;
  // Any thread. The usual case of a Push with no limit. It grants nothing if there is a flag to
  // heed, a chunk to add or a race to run again.
  SlotClaim TryClaimShared();
  // Any thread. True if the consumer was asleep, in which case the caller must wake it.
  bool ClearAsleep();
  // Any thread. A task is taken when it starts to run.
  uint64_t taken() const { return head_.load() + own_.taken(); }
  size_t size() const;

  // The rest is for the consumer only.

  // Grants a slot for a callable of this size, unless the queue is closed.
  SlotClaim ClaimOwn(size_t bytes);
  // Runs `count` tasks, at most size(), and returns how many ran. It stops early at a slot that is
  // still being filled, because the thread that fills it may have been descheduled.
  size_t Run(size_t count);
  // Runs exactly the tasks that are queued now, and returns how many.
  size_t RunQueued();
  // As size(), but if other threads are streaming tasks in, it first lets them get ahead.
  size_t Gather();
  // Marks the consumer asleep, unless the queue holds a task.
  bool TrySleep();
  // Every push from now on is refused.
  void Close();
  // Destroys the tasks of a closed queue.
  void Discard();
  void ShedSpares();

 private:
  static constexpr size_t kCacheLine = 64;
  static constexpr size_t kChunkSlots = 1024;
  // A slot's cache line is usually on the other core, so both ends ask for it this far ahead.
  static constexpr size_t kPrefetchSlots = 16;

  static constexpr uint64_t kAsleep = 1;
  static constexpr uint64_t kClosed = 2;
  static constexpr uint64_t kGrowing = 4;  // Whoever claimed a last slot is linking the next chunk.
  static constexpr uint64_t kOneSlot = 8;

  struct alignas(kCacheLine) Line : TaskSlot {
    std::array<std::byte, LoopTask::kInlineBytes> room;
  };
  struct Chunk {
    TaskSlot* SlotToFill(uint64_t index) {
      const size_t place = index % kChunkSlots;
      if (place + kPrefetchSlots < kChunkSlots) PrefetchForWriting(slots[place + kPrefetchSlots]);
      return &slots[place];
    }
    TaskSlot* SlotToTake(uint64_t index) {
      const size_t place = index % kChunkSlots;
      if (place + kPrefetchSlots < kChunkSlots) __builtin_prefetch(&slots[place + kPrefetchSlots]);
      return &slots[place];
    }

    std::array<Line, kChunkSlots> slots;
    std::unique_ptr<Chunk> next;
  };

  static bool IsLastOfChunk(uint64_t index) { return index % kChunkSlots == kChunkSlots - 1; }
  static void PrefetchForWriting(const TaskSlot& slot) { __builtin_prefetch(&slot, 1); }
  bool IsFull(uint64_t index, size_t limit) const;

  size_t Take(size_t count, auto consume);
  size_t TakeSome(size_t count, auto consume);
  size_t TakeShared(size_t count, auto consume);
  Chunk* LinkAfter(Chunk& last);
  void RetireChunk();

  alignas(2 * kCacheLine) std::atomic<uint64_t> tail_ = 0;
  std::atomic<Chunk*> tail_chunk_;

  alignas(2 * kCacheLine) std::atomic<uint64_t> head_ = 0;
  std::unique_ptr<Chunk> head_chunk_ = std::make_unique<Chunk>();
  uint64_t head_at_last_gather_ = 0;
  OwnLane own_;

  alignas(2 * kCacheLine) std::mutex spares_mutex_;
  Spares<Chunk> spares_;
};

inline SlotClaim TaskQueue::TryClaimShared() {
  uint64_t tail = tail_.load(std::memory_order_acquire);
  const uint64_t index = tail / kOneSlot;
  if (tail % kOneSlot != 0 || IsLastOfChunk(index)) return {};
  Chunk& chunk = *tail_chunk_.load(std::memory_order_acquire);
  if (!tail_.compare_exchange_weak(tail, tail + kOneSlot)) return {};
  return {chunk.SlotToFill(index), index + 1};
}

inline SlotClaim TaskQueue::ClaimOwn(size_t bytes) {
  const uint64_t tail = tail_.load(std::memory_order_acquire);
  return (tail & kClosed) != 0 ? SlotClaim() : own_.Claim(bytes, tail / kOneSlot);
}

}  // namespace taskloop::internal
