#include "core/task_queue.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/exceptions.h"

namespace taskloop::internal {
namespace {

// So many shared tasks between two looks at the queue make a stream.
constexpr size_t kStreamTasks = 4;
// About what waking the consumer would cost.
constexpr std::chrono::microseconds kGatherTime(5);

}  // namespace

TaskQueue::TaskQueue() { tail_chunk_ = shared_.chunk.get(); }

TaskQueue::~TaskQueue() {
  Close();
  Discard();
}

TaskQueue::Pushed TaskQueue::Push(LoopTask& task, size_t limit) noexcept {
  while (true) {
    uint64_t tail = tail_.load(std::memory_order_acquire);
    const uint64_t index = tail / kOneSlot;
    if ((tail & kClosed) != 0) return Pushed::kClosed;
    if (IsFull(index, limit)) return Pushed::kFull;
    if ((tail & kGrowing) != 0) {
      std::this_thread::yield();
      continue;
    }
    Chunk& chunk = *tail_chunk_.load(std::memory_order_acquire);
    const uint64_t claimed = (index + 1) * kOneSlot | (IsLastOfChunk(index) ? kGrowing : 0);
    if (!tail_.compare_exchange_weak(tail, claimed)) continue;

    if (IsLastOfChunk(index)) {
      tail_chunk_.store(LinkAfter(chunk), std::memory_order_release);
      tail_.fetch_and(~kGrowing);
    }
    SlotClaim{chunk.SlotToFill(index), index + 1}.Fill(std::move(task));
    return (tail & kAsleep) != 0 ? Pushed::kYesWakeConsumer : Pushed::kYes;
  }
}

bool TaskQueue::IsFull(uint64_t index, size_t limit) const {
  return limit != kNoLimit && index >= limit && index - limit >= shared_.head.load();
}

bool TaskQueue::ClearAsleep() {
  return (tail_.load() & kAsleep) != 0 && (tail_.fetch_and(~kAsleep) & kAsleep) != 0;
}

size_t TaskQueue::size() const {
  const uint64_t heads = taken();  // First, so that they cannot pass the tails.
  return tail_.load() / kOneSlot + own_tail_.load() - heads;
}

// To take a few tasks at a time, right behind their producer, is to fight it for every cache line.
size_t TaskQueue::Gather() {
  const uint64_t head = shared_.head.load();
  const bool streaming = head - std::exchange(head_at_last_gather_, head) >= kStreamTasks;
  const size_t queued = size();
  if (!streaming || !OwnIsEmpty() || queued >= kChunkSlots) return queued;
  const auto until = std::chrono::steady_clock::now() + kGatherTime;
  while (std::chrono::steady_clock::now() < until) {
  }
  return size();
}

bool TaskQueue::TrySleep() {
  uint64_t empty = shared_.head.load() * kOneSlot;
  return OwnIsEmpty() && tail_.compare_exchange_strong(empty, empty | kAsleep);
}

void TaskQueue::Close() { tail_.fetch_or(kClosed); }

// Takes up to `count` tasks from one chunk, for as long as each has `sequence_of(index)`.
size_t TaskQueue::TakeFrom(Lane& lane, size_t count, auto sequence_of, auto consume) {
  const uint64_t first = lane.head.load();
  const uint64_t end = first + std::min(count, kChunkSlots - first % kChunkSlots);
  Chunk& chunk = *lane.chunk;
  for (uint64_t index = first; index < end; ++index) {
    TaskSlot& slot = *chunk.SlotToTake(index);
    if (slot.sequence.load(std::memory_order_acquire) != sequence_of(index)) return index - first;
    lane.head.store(index + 1, std::memory_order_release);
    consume(*slot.task());
    std::destroy_at(slot.task());
    // Only for speed: a write takes the line from the producer's core. On AMD EPYC, posts from
    // another thread are much slower into lines that were left shared.
    slot.sequence.store(0, std::memory_order_relaxed);
  }
  if (IsLastOfChunk(end - 1)) RetireChunk(lane);
  return end - first;
}

// Takes some of the next `count` tasks, all from one lane. None, if the first is not ready.
size_t TaskQueue::TakeSome(size_t count, auto consume) {
  if (const uint64_t own_head = own_.head.load(); own_head != own_tail_.load()) {
    const uint64_t turn = own_.chunk->SlotToTake(own_head)->sequence.load();
    if (turn == shared_.head.load()) {
      count = std::min<size_t>(count, own_tail_.load() - own_head);
      return TakeFrom(own_, count, [turn](uint64_t) { return turn; }, consume);
    }
    count = std::min<size_t>(count, turn - shared_.head.load());
  }
  return TakeFrom(shared_, count, [](uint64_t index) { return index + 1; }, consume);
}

size_t TaskQueue::Take(size_t count, auto consume) {
  for (size_t done = 0; done < count;) {
    const size_t taken = TakeSome(count - done, consume);
    if (taken == 0) {
      std::this_thread::yield();
      return done;
    }
    done += taken;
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

SlotClaim TaskQueue::GrowOwn(SlotClaim last) noexcept {
  own_tail_chunk_ = LinkAfter(*own_tail_chunk_);
  return last;
}

TaskQueue::Chunk* TaskQueue::LinkAfter(Chunk& last) {
  const std::lock_guard lock(spares_mutex_);
  last.next = spares_.Take();
  for (size_t i = 0; i < kPrefetchSlots; ++i) PrefetchForWriting(last.next->slots[i]);
  return last.next.get();
}

void TaskQueue::RetireChunk(Lane& lane) {
  std::unique_ptr<Chunk> retired = std::move(lane.chunk);
  lane.chunk = std::move(retired->next);
  const std::lock_guard lock(spares_mutex_);
  spares_.Give(std::move(retired));
}

void TaskQueue::ShedSpares() {
  const std::lock_guard lock(spares_mutex_);
  spares_.Shed();
}

}  // namespace taskloop::internal
