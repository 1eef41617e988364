#include "server/engine/queues/groups.h"

#include <algorithm>
#include <vector>

#include "common/status_macros.h"
#include "server/engine/base/invariant.h"

namespace taskloop::server {

Group& Groups::Add(const std::string& name) {
  caps_.OnCountChanged("", ++records_);
  if (name.empty()) return order_.ungrouped();
  Group& group = Ensure(name);
  caps_.OnCountChanged(name, ++group.records);
  return group;
}

void Groups::Remove(Group& group) {
  caps_.OnCountChanged("", --records_);
  if (group.name.empty()) return;
  caps_.OnCountChanged(group.name, --group.records);
  if (group.records == 0) Review(group);
}

absl::Status Groups::CheckRoom(const std::map<std::string, int64_t>& more) const {
  int64_t in_all = 0;
  for (const auto& [name, count] : more) {
    in_all += count;
    if (name.empty()) continue;
    const auto found = groups_.find(name);
    RETURN_IF_ERROR(caps_.Check(name, found == groups_.end() ? 0 : found->second->records, count));
  }
  return caps_.Check("", records_, in_all);
}

void Groups::CountRunning(Group& group, int change) {
  if (group.name.empty()) return;
  group.running += change;
  Review(group);
}

void Groups::NoteStart(Group& group, absl::Time now) {
  if (group.name.empty()) return;
  group.rate.NoteStart(now);
  ReviewRate(group, now);
}

void Groups::RecallStart(const std::string& name, absl::Duration ago) {
  const absl::Time now = steady_clock_.Now();
  Group& group = Ensure(name);
  group.rate.NoteStart(now - std::max(ago, absl::ZeroDuration()));
  ReviewRate(group, now);
}

void Groups::OnLimitsChanged() {
  std::vector<Group*> all;
  all.reserve(groups_.size());
  for (const auto& [name, group] : groups_) all.push_back(group.get());
  const absl::Time now = steady_clock_.Now();
  caps_.OnCapChanged("", records_);
  resting_.clear();
  for (Group* group : all) {
    caps_.OnCapChanged(group->name, group->records);
    group->rate.SetRate(limits_.config().group_rate_limit());
    group->is_resting = false;
    ReviewRate(*group, now);
  }
}

void Groups::EndRests(absl::Time now) {
  while (next_rest_end() <= now) {
    Group& group = *resting_.begin()->second;
    resting_.erase(resting_.begin());
    group.is_resting = false;
    Review(group);
  }
}

absl::Time Groups::next_rest_end() const {
  return resting_.empty() ? absl::InfiniteFuture() : resting_.begin()->first;
}

bool Groups::IsAnyThrottled(absl::FunctionRef<bool(const Lane&)> has_slot) const {
  return std::ranges::any_of(resting_, [&](const auto& resting) {
    Group& group = *resting.second;
    if (IsFull(group)) return false;
    bool could_start = false;
    group.tracks.ForEach(
        [&](const Track& track) { could_start |= !track.ready.empty() && has_slot(*track.lane); });
    return could_start;
  });
}

v1::Execution::WaitReason Groups::WaitReason(const Group& group) const {
  return IsFull(group) ? v1::Execution::WAIT_REASON_GROUP_CONCURRENCY
                       : v1::Execution::WAIT_REASON_GROUP_RATE_LIMIT;
}

Group& Groups::Ensure(const std::string& name) {
  if (const auto found = groups_.find(name); found != groups_.end()) return *found->second;
  auto group = std::make_unique<Group>(name, order_.NextTurn());
  group->rate.SetRate(limits_.config().group_rate_limit());
  const std::string_view stable_name = group->name;
  return *groups_.emplace(stable_name, std::move(group)).first->second;
}

bool Groups::IsFull(const Group& group) const {
  const int32_t most = limits_.config().group_concurrency();
  return most > 0 && group.running >= most;
}

void Groups::ReviewRate(Group& group, absl::Time now) {
  const absl::Duration wait = group.rate.is_set() ? group.rate.Wait(now) : absl::ZeroDuration();
  if (wait > absl::ZeroDuration()) {
    INVARIANT(!group.is_resting);
    group.is_resting = true;
    resting_.emplace_hint(resting_.end(), now + wait, &group);
  }
  Review(group);
}

void Groups::Review(Group& group) {
  order_.SetHeld(group, group.is_resting || IsFull(group));
  if (group.records == 0 && !group.is_resting) groups_.erase(groups_.find(group.name));
}

}  // namespace taskloop::server
