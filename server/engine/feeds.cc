#include "server/engine/feeds.h"

#include <algorithm>

namespace taskloop::server {
namespace {

// A feed cannot catch up from the store, so it gets more room than a cursor before it is dropped.
constexpr size_t kLargestFeedBacklog = 8 * kFullBacklog;

}  // namespace

bool MatchesState(const v1::ExecutionFilter& filter, State state) {
  return filter.states().empty() || std::ranges::count(filter.states(), state) > 0;
}

bool Feed::Matches(const std::string& queue, const std::string& key,
                   const std::string& schedule) const {
  return (!filter_.has_queue() || filter_.queue() == queue) &&
         (!filter_.has_key() || filter_.key() == key) &&
         (!filter_.has_schedule() || filter_.schedule() == schedule) && caller_->Sees(queue);
}

void Feed::Open() {
  const std::lock_guard lock(mutex_);
  sink_->SendValue({});
  is_open_ = true;
}

void Feed::Send(v1::WatchExecutionsResponse response) {
  const std::lock_guard lock(mutex_);
  if (!is_open_) return;
  if (sink_->backlog() < kLargestFeedBacklog) return sink_->SendValue(std::move(response));
  sink_->Finish(absl::ResourceExhaustedError("this client has fallen too far behind"));
}

void Feeds::Outbox::Send() {
  if (std::exchange(bytes, 0) > 0) feed->Send(std::exchange(response, {}));
}

void Feeds::Add(std::shared_ptr<Feed> feed) {
  if (IsDueForSweep(count_)) DropClosed();
  ++count_;
  const v1::ExecutionFilter& filter = feed->filter();
  Outboxes& outboxes = filter.has_key()        ? by_key_[filter.key()]
                       : filter.has_schedule() ? by_schedule_[filter.schedule()]
                                               : by_queue_[filter.queue()];
  outboxes.push_back(std::make_shared<Outbox>(Outbox{std::move(feed)}));
}

bool Feeds::Wants(const std::string& queue, const std::string& key, const std::string& schedule) {
  return VisitMatching(queue, key, schedule, [](const auto&) { return true; });
}

void Feeds::Publish(const v1::Execution& status) {
  VisitMatching(status.queue(), status.key(), status.schedule(), [&](const auto& outbox) {
    if (!MatchesState(outbox->feed->filter(), status.state())) return false;
    if (outbox->bytes == 0) filled_.push_back(outbox);
    *outbox->response.add_executions() = status;
    outbox->bytes += status.ByteSizeLong();
    if (outbox->bytes >= kPageBytes) outbox->Send();
    return false;
  });
}

void Feeds::Flush() {
  for (const std::shared_ptr<Outbox>& outbox : std::exchange(filled_, {})) outbox->Send();
  if (has_closed_) DropClosed();
}

bool Feeds::VisitMatching(const std::string& queue, const std::string& key,
                          const std::string& schedule,
                          absl::FunctionRef<bool(const std::shared_ptr<Outbox>&)> visit) {
  const auto visit_under = [&](const Index& index, const std::string& value) {
    const auto found = index.empty() ? index.end() : index.find(value);
    return found != index.end() && std::ranges::any_of(found->second, [&](const auto& outbox) {
             const bool closed = outbox->feed->closed();
             has_closed_ |= closed;
             return !closed && outbox->feed->Matches(queue, key, schedule) && visit(outbox);
           });
  };
  return visit_under(by_key_, key) || visit_under(by_schedule_, schedule) ||
         visit_under(by_queue_, queue) || visit_under(by_queue_, {});
}

void Feeds::DropClosed() {
  has_closed_ = false;
  for (Index* index : {&by_key_, &by_schedule_, &by_queue_}) {
    for (auto& [value, outboxes] : *index) {
      count_ -= std::erase_if(outboxes, [](const auto& outbox) { return outbox->feed->closed(); });
    }
    absl::erase_if(*index, [](const auto& entry) { return entry.second.empty(); });
  }
}

}  // namespace taskloop::server
