#include "server/engine/queues/ready_order.h"

#include <optional>
#include <utility>

#include "server/engine/base/invariant.h"

namespace taskloop::server {
namespace {

// So that a queue which often runs empty does not make a lane for each task.
constexpr size_t kLanesKeptEmpty = 16;

}  // namespace

void ReadyOrder::Add(Record& record, std::string_view lane, const Terms* terms, Group& group) {
  static const Terms no_terms;
  const Terms& asked = terms != nullptr ? *terms : no_terms;
  const std::string_view crew = asked.leaves_running ? kLeaveRunningCrew : lane;
  auto alike = lanes_.find(crew);
  if (alike == lanes_.end()) alike = lanes_.try_emplace(std::string(crew)).first;
  auto found = alike->second.find(asked.needs);
  if (found == alike->second.end()) {
    Lane added{.owner = &owner_, .name = std::string(lane), .crew = alike->first};
    added.needs = asked.needs;
    found = alike->second.emplace(asked.needs, std::move(added)).first;
  }
  Track& track = group.tracks.Ensure(found->second);
  track.lane = &found->second;
  track.group = &group;
  ++track.records;
  ++track.lane->records;
  record.track = &track;
}

void ReadyOrder::Remove(Record& record) {
  Track& track = *std::exchange(record.track, nullptr);
  Lane& lane = *track.lane;
  INVARIANT(track.records > 1 || track.ready.empty());
  if (--track.records == 0 && track.group != &ungrouped_) track.group->tracks.Erase(lane);
  if (--lane.records > 0 || (lane.needs.empty() && lanes_.size() <= kLanesKeptEmpty)) return;
  ungrouped_.tracks.Erase(lane);
  const auto alike = lanes_.find(lane.crew);
  alike->second.erase(alike->second.find(lane.needs));
  if (alike->second.empty()) lanes_.erase(alike);
}

void ReadyOrder::Insert(Record& record) {
  Track& track = *record.track;
  if (track.ready.empty()) track.turn = track.group->turn;
  track.ready.Insert(record);
  if (&record == track.ready.first()) Rerank(track);
}

void ReadyOrder::Erase(Record& record) {
  record.track->ready.Erase(record);
  Rerank(*record.track);
}

Record* ReadyOrder::First() const {
  return ranking_.empty() ? nullptr : (*ranking_.begin())->tracks.begin()->second->ready.first();
}

// The group keeps its place in a lane that is passed over. Or its starts elsewhere could keep it
// from ever reaching the front there.
void ReadyOrder::Take(Record& record) {
  Track& taken = *record.track;
  Group& group = *taken.group;
  taken.ready.Erase(record);
  const bool is_last = group.turn == last_turn_;
  if (!is_last) group.turn = NextTurn();
  taken.turn = group.turn;
  Rerank(taken);
  if (is_last) return;
  group.tracks.ForEach([&](Track& track) {
    if (track.lane->is_passed_over || &track == &taken) return;
    track.turn = group.turn;
    Rerank(track);
  });
}

void ReadyOrder::PassOver(Lane& lane) {
  Unrank(lane);
  lane.is_passed_over = true;
}

bool ReadyOrder::Reopen(std::string_view crew) {
  const auto alike = lanes_.find(crew);
  if (alike == lanes_.end()) return false;
  bool has_record = false;
  for (auto& [needs, lane] : alike->second) has_record |= Reopen(lane);
  return has_record;
}

bool ReadyOrder::ReopenThoseWithNeeds() {
  bool has_record = false;
  for (auto& [crew, alike] : lanes_) {
    for (auto& [needs, lane] : alike) has_record |= !needs.empty() && Reopen(lane);
  }
  return has_record;
}

bool ReadyOrder::Reopen(Lane& lane) {
  if (std::exchange(lane.is_passed_over, false)) Rank(lane);
  return !lane.tracks.empty();
}

void ReadyOrder::SetHeld(Group& group, bool is_held) {
  if (std::exchange(group.is_held, is_held) == is_held) return;
  group.tracks.ForEach([this](Track& track) { Rerank(track); });
}

const Record* ReadyOrder::LongestReady() const {
  const Record* longest = nullptr;
  for (const auto& [crew, alike] : lanes_) {
    for (const auto& [needs, lane] : alike) {
      if (lane.tracks.empty()) continue;
      const Record* head = lane.tracks.begin()->second->ready.first();
      if (longest == nullptr || head->ready_ticket < longest->ready_ticket) longest = head;
    }
  }
  return longest;
}

void ReadyOrder::Rerank(Track& track) {
  std::optional<Standing> standing;
  if (!track.ready.empty() && !track.group->is_held) {
    const Record& head = *track.ready.first();
    standing = {-int64_t{head.priority}, track.turn, head.ready_ticket};
  }
  if (standing == track.standing) return;
  Lane& lane = *track.lane;
  Unrank(lane);
  if (standing) lane.tracks.emplace_hint(lane.tracks.end(), *standing, &track);
  if (track.standing) lane.tracks.erase(*track.standing);
  track.standing = standing;
  Rank(lane);
}

void ReadyOrder::Unrank(Lane& lane) {
  if (!IsRanked(lane)) return;
  lane.spare_node = ranking_.extract(&lane);
  INVARIANT(lane.spare_node && lane.spare_node.value() == &lane);
}

void ReadyOrder::Rank(Lane& lane) {
  if (!IsRanked(lane)) return;
  const bool is_new = lane.spare_node ? ranking_.insert(std::move(lane.spare_node)).inserted
                                      : ranking_.insert(&lane).second;
  INVARIANT(is_new);
}

}  // namespace taskloop::server
