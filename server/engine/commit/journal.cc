#include "server/engine/commit/journal.h"

#include "server/engine/base/invariant.h"

namespace taskloop::server {
namespace {

constexpr size_t kOutputInOneBatch = 1024 * 1024;
constexpr size_t kLargestChunk = 256 * 1024;
constexpr size_t kBytesAroundEntry = 256;  // So that a flood of tiny ones fills a batch too.
constexpr absl::Duration kCommitRetryDelay = absl::Milliseconds(250);

}  // namespace

Batch& Journal::open_batch() {
  MarkUnsaved();
  return open_.batch;
}

Change& Journal::Create(ExecutionId id, std::unique_ptr<NewExecution> row, bool may_merge) {
  Change& change = Edit(id);
  open_.bytes += row->bytes();
  change.created = std::move(row);
  if (may_merge)
    open_creations_.try_emplace(open_creations_.end(), id, open_.batch.changes.size() - 1);
  return change;
}

Change& Journal::Edit(ExecutionId id) {
  std::vector<Change>& changes = open_batch().changes;
  // Most edits are of older executions, and need no search.
  if (!open_creations_.empty() && id >= open_creations_.begin()->first) {
    const auto creation = open_creations_.find(id);
    if (creation != open_creations_.end()) return changes[creation->second];
  }
  Change& change = changes.emplace_back();
  change.id = id;
  open_.bytes += kBytesAroundEntry;
  return change;
}

void Journal::AddOutput(AttemptId id, v1::Output::Stream stream, int64_t offset,
                        std::string_view data) {
  std::vector<v1::Output>& outputs = open_batch().outputs;
  open_.output_bytes += data.size();
  while (!data.empty()) {
    const auto [latest, is_first] = open_outputs_.try_emplace(id.execution);
    if (is_first || outputs[latest->second].stream() != stream ||
        outputs[latest->second].attempt() != id.number ||
        outputs[latest->second].data().size() == kLargestChunk) {
      latest->second = outputs.size();
      v1::Output& output = outputs.emplace_back();
      output.set_execution_id(id.execution);
      output.set_attempt(id.number);
      output.set_stream(stream);
      output.set_offset(offset);
      open_.output_bytes += kBytesAroundEntry;
    }
    std::string& chunk = *outputs[latest->second].mutable_data();
    const std::string_view piece = data.substr(0, kLargestChunk - chunk.size());
    chunk += piece;
    offset += std::ssize(piece);
    data.remove_prefix(piece.size());
  }
}

bool Journal::has_room() const {
  return open_.bytes + open_.output_bytes < committer_.limit() &&
         open_.output_bytes < kOutputInOneBatch;
}

void Journal::WhenRoom(Action action) {
  if (has_room()) return action();
  MarkUnsaved();
  producers_.push_back({.action = std::move(action)});
}

void Journal::WhenRoomForCall(size_t bytes, Committer::Done done) {
  if (!status_.ok() || has_room()) return done(status_);
  if (bytes <= Committer::kSmallBatch && open_.bytes_let_ahead < committer_.limit()) {
    open_.bytes_let_ahead += bytes + kBytesAroundEntry;
    return done(status_);
  }
  MarkUnsaved();
  producers_.push_back({.done = std::move(done)});
}

void Journal::AfterCommit(Action action) {
  MarkUnsaved();
  open_.waiters.push_back({.action = std::move(action)});
}

void Journal::Acknowledge(Committer::Done done) {
  if (!status_.ok()) return done(status_);
  MarkUnsaved();
  open_.waiters.push_back({.done = std::move(done)});
}

// The failed commit may have reached the disk all the same, so the next try deletes the row.
void Journal::Withdraw(Withdrawal withdrawal) {
  INVARIANT(is_sending_ && !status_.ok());
  withdrawn_.insert(withdrawal.id);
  sent_.batch.withdrawals.push_back(std::move(withdrawal));
}

void Journal::RequestFlush() {
  is_hook_due_ = true;
  MarkUnsaved();
}

// Every change that a loop makes passes through here, so this one assertion guards them all.
void Journal::MarkUnsaved() {
  loop_.AssertInEventLoop();
  if (std::exchange(has_unsaved_, true) || is_sending_) return;
  loop_.ExecuteAfterRound([this] { Flush(); }).IgnoreError();
}

void Journal::Flush() {
  INVARIANT(!is_sending_);
  is_sending_ = true;
  is_hook_due_ = false;
  if (hooks_.before_flush) hooks_.before_flush();
  has_unsaved_ = is_hook_due_;  // What the hook has written leaves now.
  std::swap(sent_, open_);
  open_creations_.clear();
  open_outputs_.clear();
  Send();
  ResumeProducers();
}

void Journal::ResumeProducers() {
  while (!producers_.empty() && has_room()) {
    Waiter producer = std::move(producers_.front());
    producers_.pop_front();
    if (producer.action) producer.action();
    if (producer.done) producer.done(absl::OkStatus());
  }
  if (!producers_.empty()) MarkUnsaved();
}

void Journal::Send() {
  if (sent_.batch.empty()) return Post(loop_, [this] { OnSuccess(); });
  committer_.Commit(sent_.batch, sent_.bytes + sent_.output_bytes, [this](absl::Status status) {
    Post(loop_,
         [this, status = std::move(status)] { status.ok() ? OnSuccess() : OnFailure(status); });
  });
}

void Journal::OnSuccess() {
  status_ = absl::OkStatus();
  is_sending_ = false;
  std::swap(saved_, sent_);
  if (has_unsaved_) Flush();  // First, so that the store works while the loop does.

  if (hooks_.committed) hooks_.committed(saved_.batch);
  for (Waiter& waiter : saved_.waiters) {
    if (waiter.action) waiter.action();
    if (waiter.done) waiter.done(absl::OkStatus());
  }
  // The room for changes is kept, since they are large and growing it would move them all.
  saved_.batch.changes.clear();
  saved_ = {.batch = {.changes = std::move(saved_.batch.changes)}};
}

void Journal::OnFailure(absl::Status error) {
  status_ = std::move(error);
  std::vector<Committer::Done> callbacks;
  for (Page* page : {&sent_, &open_}) {
    for (Waiter& waiter : page->waiters) {
      if (waiter.done) callbacks.push_back(std::exchange(waiter.done, nullptr));
    }
  }
  for (Waiter& producer : std::exchange(producers_, {})) {
    producer.done ? callbacks.push_back(std::move(producer.done))
                  : producers_.push_back(std::move(producer));
  }
  for (Committer::Done& done : callbacks) done(status_);

  for (Page* page : {&sent_, &open_}) {
    std::erase_if(page->batch.changes,
                  [this](const Change& change) { return withdrawn_.contains(change.id); });
  }
  withdrawn_.clear();
  open_creations_.clear();
  retry_.Set(loop_, kCommitRetryDelay, [this] { Send(); });
}

}  // namespace taskloop::server
