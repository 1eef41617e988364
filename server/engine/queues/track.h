// What the ready order is made of: a queue's executions lie in tracks, one for each lane and group.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "server/engine/base/invariant.h"
#include "server/engine/base/terms.h"
#include "server/engine/queues/rate_limit.h"
#include "server/engine/queues/record.h"

namespace taskloop::server {

// Where a track's first ready record stands. The least starts first.
struct Standing {
  int64_t negated_priority = 0;
  int64_t turn = 0;
  int64_t ready_ticket = 0;

  friend auto operator<=>(const Standing&, const Standing&) = default;
};

// The ready records of a track, the soonest first. Many tracks never have two, and those need no
// memory of their own.
class ReadyRecords {
 public:
  bool empty() const { return first_ == nullptr; }
  Record* first() const { return first_; }

  void Insert(Record& record) {
    Record* later = &record;
    if (empty() || StartsSooner()(later, first_)) std::swap(later, first_);
    if (later != nullptr) others_.insert(others_.end(), later);
  }

  void Erase(Record& record) {
    if (&record != first_) {
      const bool was_there = others_.erase(&record) == 1;
      INVARIANT(was_there);
      return;
    }
    first_ = others_.empty() ? nullptr : *others_.begin();
    if (!empty()) others_.erase(others_.begin());
  }

 private:
  Record* first_ = nullptr;
  absl::btree_set<Record*, StartsSooner> others_;
};

// The executions of one group in one lane.
struct Track {
  Lane* lane = nullptr;
  Group* group = nullptr;
  int64_t records = 0;  // In any phase.
  int64_t turn = 0;
  ReadyRecords ready;
  std::optional<Standing> standing;  // Set while it is among its lane's `tracks`.
};

// The executions of a queue that need the same kind of slot, and the same resources.
struct Lane {
  struct HeadStartsSooner {
    bool operator()(const Lane* a, const Lane* b) const {
      return a->tracks.begin()->first < b->tracks.begin()->first;
    }
  };
  using Ranking = std::set<Lane*, HeadStartsSooner>;

  RecordOwner* owner = nullptr;
  std::string name;
  std::string crew;  // What a worker must offer: the name, or kLeaveRunningCrew.
  Quantities needs;
  int64_t records = 0;  // In any phase.
  absl::btree_map<Standing, Track*> tracks;
  bool is_passed_over = false;
  Ranking::node_type spare_node;  // Its node while it is out of the ranking, to save allocating.
};

// The tracks of a group, by lane. Most groups have one, which lies in the group itself.
class Tracks {
 public:
  // A new one has no lane yet.
  Track& Ensure(const Lane& lane) {
    if (first_.lane == &lane || (first_.lane == nullptr && others_.empty())) return first_;
    std::unique_ptr<Track>& other = others_[&lane];
    if (other == nullptr) other = std::make_unique<Track>();
    return *other;
  }

  void Erase(const Lane& lane) {
    first_.lane == &lane ? void(first_.lane = nullptr) : void(others_.erase(&lane));
  }

  void ForEach(const auto& visit) {
    if (first_.lane != nullptr) visit(first_);
    for (const auto& [lane, track] : others_) visit(*track);
  }

 private:
  absl::btree_map<const Lane*, std::unique_ptr<Track>> others_;
  Track first_;
};

struct Group {
  explicit Group(std::string name = "", int64_t turn = 0) : name(std::move(name)), turn(turn) {}

  std::string name;
  int64_t turn = 0;
  int64_t records = 0;  // In any phase.
  int32_t running = 0;
  bool is_resting = false;  // Its rate allows no start yet.
  bool is_held = false;
  RateLimit rate;
  Tracks tracks;
};

}  // namespace taskloop::server
