#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "server/engine/base/terms.h"
#include "server/engine/queues/track.h"

namespace taskloop::server {

// The order in which one queue's ready executions start: by priority, then by their groups' turns,
// then by age.
//
// A lane that has no free slot is passed over whole until it is reopened, and a group at its limit
// is held whole. So neither holds up another, or costs anything meanwhile. Each lane ranks the
// tracks that have a ready record and are not held. `ranking_` has the open lanes that have any.
class ReadyOrder {
 public:
  explicit ReadyOrder(RecordOwner& owner) : owner_(owner) {}

  Group& ungrouped() { return ungrouped_; }
  int64_t NextTurn() { return ++last_turn_; }  // For a new group, which goes to the back.

  // A record belongs to its lane and its group in every phase. `terms` may be null.
  void Add(Record& record, std::string_view lane, const Terms* terms, Group& group);
  void Remove(Record& record);

  // Its `priority` and `ready_ticket` stay as they are until it is erased or taken.
  void Insert(Record& record);
  void Erase(Record& record);

  Record* First() const;      // Null if all that is ready is passed over or held.
  void Take(Record& record);  // Erases it, and sends its group to the back.

  void PassOver(Lane& lane);
  // Each reopens lanes, and returns whether they have a record to offer.
  bool Reopen(std::string_view crew);
  bool ReopenThoseWithNeeds();
  void SetHeld(Group& group, bool is_held);

  // Among the heads of all the lanes. Null if none has one.
  const Record* LongestReady() const;

 private:
  static bool IsRanked(const Lane& lane) { return !lane.is_passed_over && !lane.tracks.empty(); }
  bool Reopen(Lane& lane);
  void Rerank(Track& track);  // After any change to its head, its turn or its group's hold.
  // These go around any change to a lane's tracks.
  void Unrank(Lane& lane);
  void Rank(Lane& lane);

  RecordOwner& owner_;
  std::map<std::string, std::map<Quantities, Lane>, std::less<>> lanes_;  // By crew, then by needs.
  Lane::Ranking ranking_;
  Group ungrouped_;
  int64_t last_turn_ = 0;
};

}  // namespace taskloop::server
