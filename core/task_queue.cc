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

void Destroy(const TaskOperations& operations, TaskSlot& slot) {
  if (operations.destroy != nullptr) operations.destroy(slot.callable());
}

}  // namespace

TaskQueue::TaskQueue() { tail_chunk_ = head_chunk_.get(); }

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
  return limit != kNoLimit && index >= limit && index - limit >= head_.load();
}

bool TaskQueue::ClearAsleep() {
  return (tail_.load() & kAsleep) != 0 && (tail_.fetch_and(~kAsleep) & kAsleep) != 0;
}

size_t TaskQueue::size() const {
  const uint64_t heads = taken();  // First, so that they cannot pass the tails.
  return tail_.load() / kOneSlot + own_.added() - heads;
}

// To take a few tasks at a time, right behind their producer, is to fight it for every cache line.
size_t TaskQueue::Gather() {
  const uint64_t head = head_.load();
  const bool streaming = head - std::exchange(head_at_last_gather_, head) >= kStreamTasks;
  const size_t queued = size();
  if (!streaming || !own_.empty() || queued >= kChunkSlots) return queued;
  const auto until = std::chrono::steady_clock::now() + kGatherTime;
  while (std::chrono::steady_clock::now() < until) {
  }
  return size();
}

bool TaskQueue::TrySleep() {
  uint64_t empty = head_.load() * kOneSlot;
  return own_.empty() && tail_.compare_exchange_strong(empty, empty | kAsleep);
}

void TaskQueue::Close() { tail_.fetch_or(kClosed); }

// Takes up to `count` tasks from one chunk, for as long as they are ready.
size_t TaskQueue::TakeShared(size_t count, auto consume) {
  const uint64_t first = head_.load();
  const uint64_t end = first + std::min(count, kChunkSlots - first % kChunkSlots);
  Chunk& chunk = *head_chunk_;
  for (uint64_t index = first; index < end; ++index) {
    TaskSlot& slot = *chunk.SlotToTake(index);
    if (std::atomic_ref(slot.mark).load(std::memory_order_acquire) != index + 1)
      return index - first;
    head_.store(index + 1, std::memory_order_release);
    consume(slot);
    // Only for speed: a write takes the line from the producer's core. On AMD EPYC, posts from
    // another thread are much slower into lines that were left shared.
    slot.mark = 0;
  }
  if (IsLastOfChunk(end - 1)) RetireChunk();
  return end - first;
}

// Takes some of the next `count` tasks, all from one lane. None, if the first is not ready.
size_t TaskQueue::TakeSome(size_t count, auto consume) {
  if (own_.empty()) return TakeShared(count, consume);
  const size_t ahead = own_.first_turn() - head_.load();
  return ahead == 0 ? own_.Take(count, consume) : TakeShared(std::min(count, ahead), consume);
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
  return Take(count, [](TaskSlot& slot) {
    const TaskOperations& operations = *slot.operations;
    RunAndLogException(operations.invoke, slot.callable());
    Destroy(operations, slot);
  });
}

size_t TaskQueue::RunQueued() {
  const size_t count = size();
  for (size_t left = count; left > 0;) left -= Run(left);
  return count;
}

void TaskQueue::Discard() {
  while (size() > 0) Take(size(), [](TaskSlot& slot) { Destroy(*slot.operations, slot); });
}

TaskQueue::Chunk* TaskQueue::LinkAfter(Chunk& last) {
  const std::lock_guard lock(spares_mutex_);
  last.next = spares_.Take();
  for (size_t i = 0; i < kPrefetchSlots; ++i) PrefetchForWriting(last.next->slots[i]);
  return last.next.get();
}

void TaskQueue::RetireChunk() {
  std::unique_ptr<Chunk> retired = std::move(head_chunk_);
  head_chunk_ = std::move(retired->next);
  const std::lock_guard lock(spares_mutex_);
  spares_.Give(std::move(retired));
}

void TaskQueue::ShedSpares() {
  own_.ShedSpares();
  const std::lock_guard lock(spares_mutex_);
  spares_.Shed();
}

}  // namespace taskloop::internal
