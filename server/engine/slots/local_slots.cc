#include "server/engine/slots/local_slots.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "server/engine/base/invariant.h"
#include "server/engine/commit/quota.h"

namespace taskloop::server {
namespace {

// A header of the task's own stays, since two would be invalid.
void AddTraceparent(const std::string& traceparent, v1::Task& task) {
  if (task.has_command()) {
    (*task.mutable_command()->mutable_env())["TRACEPARENT"] = traceparent;
  } else if (std::ranges::none_of(task.http().headers(), [](const auto& header) {
               return absl::EqualsIgnoreCase(header.first, "traceparent");
             })) {
    (*task.mutable_http()->mutable_headers())["traceparent"] = traceparent;
  }
}

class LocalSlot final : public Slot {
 public:
  LocalSlot(SlotPool& pool, EventLoop& loop, AttemptId id, std::unique_ptr<Machine::Share> share)
      : pool_(pool), loop_(loop), id_(id), share_(std::move(share)) {
    if (share_) gpus = absl::StrJoin(share_->gpus, ",");
  }
  ~LocalSlot() override {
    run_.reset();
    share_.reset();
    pool_.Release();
  }

  void Begin(v1::Task&& task, const std::string& traceparent, SlotListener& listener) override {
    if (!traceparent.empty()) AddTraceparent(traceparent, task);
    if (task.has_command() && pool_.machine().has_gpus()) {
      (*task.mutable_command()->mutable_env())["CUDA_VISIBLE_DEVICES"] = gpus;
    }
    run_ = pool_.runner().Start(loop_, id_, task, listener);
  }
  void Stop(absl::Duration grace, const std::string& /*reason*/) override { run_->Stop(grace); }
  void PauseOutput() override { run_->PauseOutput(); }
  void ResumeOutput() override { run_->ResumeOutput(); }

 private:
  SlotPool& pool_;
  EventLoop& loop_;
  const AttemptId id_;
  std::unique_ptr<Machine::Share> share_;
  std::unique_ptr<Run> run_;
};

}  // namespace

bool SlotPool::has_free() const {
  const std::lock_guard lock(mutex_);
  return free_ > 0;
}

bool SlotPool::TakeOrWait(EventLoop& loop, std::weak_ptr<SlotAccount> account) {
  const std::lock_guard lock(mutex_);
  if (free_ == 0) {
    // Those of queues that have been deleted.
    if (waiting_.size() > 2 * Quota::kMaxQueues)
      std::erase_if(waiting_, [](const auto& waiter) { return waiter.second.expired(); });
    waiting_.emplace_back(&loop, std::move(account));
    return false;
  }
  --free_;
  return true;
}

void SlotPool::Release() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) {
    ++free_;
    INVARIANT(free_ <= size_);
    return;
  }
  Post(*waiting_.front().first, [this, waiter = std::move(waiting_.front().second)] {
    const std::shared_ptr<SlotAccount> account = waiter.lock();
    if (!account) return Release();
    account->state_ = SlotAccount::State::kGranted;
    account->on_grant_();
  });
  waiting_.pop_front();
}

bool SlotAccount::Reserve() {
  loop_.AssertInEventLoop();
  if (state_ == State::kIdle && has_slots()) {
    state_ = pool_.TakeOrWait(loop_, weak_from_this()) ? State::kGranted : State::kWaiting;
  }
  return state_ == State::kGranted;
}

std::unique_ptr<Slot> SlotAccount::Take(AttemptId id, const Bid& bid) {
  if (!machine().Fits(bid) || !Reserve()) return nullptr;
  std::unique_ptr<Machine::Share> share;
  if (bid.needs != nullptr) {
    share = machine().Take(bid);
    if (!share) return nullptr;  // Another loop was quicker.
  }
  state_ = State::kIdle;
  return std::make_unique<LocalSlot>(pool_, loop_, id, std::move(share));
}

void SlotAccount::ReturnUnused() {
  if (state_ != State::kGranted) return;
  state_ = State::kIdle;
  pool_.Release();
}

}  // namespace taskloop::server
