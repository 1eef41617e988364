#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "core/spares.h"
#include "taskloop/core/loop_task.h"

namespace taskloop::internal {

// The tasks that a loop has posted to itself, in order, each with a number called its turn. No
// other core touches them, so they need not have a cache line each: they lie end to end in linked
// chunks, and a slot's mark holds both its turn and its size. Loop only, except for the two counts.
class OwnLane {
 public:
  uint64_t added() const { return added_.load(); }
  uint64_t taken() const { return taken_.load(); }
  bool empty() const { return added() == taken(); }
  uint64_t first_turn() const { return head_.slot().mark / kOneTurn; }

  // For a callable of this size, which is at most LoopTask::kInlineBytes.
  SlotClaim Claim(size_t bytes, uint64_t turn) {
    const size_t size = sizeof(TaskSlot) + (bytes + kGrain - 1) / kGrain * kGrain;
    const uint64_t mark = turn * kOneTurn + size;
    const SlotClaim claim = {new (tail_.place) TaskSlot, mark};
    const bool has_room = tail_.Advance(size);
    added_.store(added() + 1, std::memory_order_release);
    return has_room ? claim : Grow(claim);
  }

  // Takes up to `count` tasks from one chunk, for as long as they have the same turn.
  size_t Take(size_t count, auto consume) {
    const uint64_t turn = first_turn();
    const uint64_t first = taken();
    const uint64_t end = std::min(first + count, added());
    Cursor head = head_;
    for (uint64_t index = first; index < end; ++index) {
      TaskSlot& slot = head.slot();
      const uint64_t size = slot.mark - turn * kOneTurn;
      if (size >= kOneTurn) break;
      const bool has_more = head.Advance(size);
      taken_.store(index + 1, std::memory_order_release);
      consume(slot);
      if (!has_more) {
        head = RetireChunk();
        break;
      }
    }
    head_ = head;
    return taken() - first;
  }

  void ShedSpares() { spares_.Shed(); }

 private:
  static constexpr size_t kGrain = alignof(TaskSlot);
  static constexpr size_t kLargestSlot = sizeof(TaskSlot) + LoopTask::kInlineBytes;
  static constexpr uint64_t kOneTurn = 2 * kLargestSlot;

  struct Chunk {
    alignas(TaskSlot) std::array<std::byte, 64 * 1024> bytes;
    std::unique_ptr<Chunk> next;
  };

  // Both ends leave a chunk at the same place: where the largest slot would no longer fit.
  struct Cursor {
    explicit Cursor(Chunk& chunk)
        : place(chunk.bytes.data()), last_place(place + chunk.bytes.size() - kLargestSlot) {}

    TaskSlot& slot() const { return *std::launder(reinterpret_cast<TaskSlot*>(place)); }
    bool Advance(size_t size) { return (place += size) <= last_place; }

    std::byte* place;
    std::byte* last_place;
  };

  // Returns `last`. As a tail call it leaves Claim no registers to save.
  [[gnu::noinline]] SlotClaim Grow(SlotClaim last) noexcept {
    tail_chunk_->next = spares_.Take();
    tail_chunk_ = tail_chunk_->next.get();
    tail_ = Cursor(*tail_chunk_);
    return last;
  }

  Cursor RetireChunk() {
    spares_.Give(std::exchange(head_chunk_, std::move(head_chunk_->next)));
    return Cursor(*head_chunk_);
  }

  std::unique_ptr<Chunk> head_chunk_ = std::make_unique<Chunk>();
  Chunk* tail_chunk_ = head_chunk_.get();
  Cursor head_{*head_chunk_};
  Cursor tail_{*head_chunk_};
  std::atomic<uint64_t> added_ = 0;
  std::atomic<uint64_t> taken_ = 0;
  Spares<Chunk> spares_;
};

}  // namespace taskloop::internal
