#include "server/engine/queues/ready_order.h"

#include <algorithm>
#include <list>
#include <random>
#include <set>
#include <vector>

#include <gmock/gmock.h>

namespace taskloop::server {
namespace {

using ::testing::ElementsAre;

class ReadyOrderTest : public testing::Test, private RecordOwner {
 protected:
  // Its id counts from 1.
  Record& Ready(const std::string& lane, int32_t priority = 0, Group* group = nullptr) {
    Record& record = records_.emplace_back();
    record.id = record.ready_ticket = ++last_id_;
    record.priority = priority;
    order_.Add(record, lane, /*terms=*/nullptr, group != nullptr ? *group : order_.ungrouped());
    order_.Insert(record);
    return record;
  }

  void Remove(Record& record) {
    order_.Erase(record);
    order_.Remove(record);
    records_.remove_if([&](const Record& other) { return &other == &record; });
  }

  std::vector<ExecutionId> StartAll() {
    std::vector<ExecutionId> ids;
    while (Record* record = order_.First()) {
      ids.push_back(record->id);
      Remove(*record);
    }
    return ids;
  }

  std::list<Record> records_;
  ReadyOrder order_{*this};

 private:
  void OnDue(Record& /*record*/) override {}
  void Unblock(Record& /*record*/) override {}
  void Cancel(Record& /*record*/, v1::Execution::CancelCause /*cause*/,
              const std::string& /*reason*/) override {}

  ExecutionId last_id_ = 0;
};

TEST_F(ReadyOrderTest, TheHighestPriorityGoesFirstAndThenTheLongestReadyInAnyLane) {
  Ready("a");
  Ready("b");
  Ready("a", 5);
  Ready("b", -1);
  Ready("a");
  Ready("b", 5);

  EXPECT_THAT(StartAll(), ElementsAre(3, 6, 1, 2, 5, 4));
}

TEST_F(ReadyOrderTest, ALaneThatIsPassedOverIsNotOfferedAgainUntilItIsReopened) {
  order_.PassOver(Ready("no worker").lane());
  Ready("no worker", 9);
  Ready("served");

  EXPECT_THAT(StartAll(), ElementsAre(3));
  EXPECT_NE(order_.LongestReady(), nullptr);
  EXPECT_FALSE(order_.Reopen("served"));
  EXPECT_TRUE(order_.Reopen("no worker"));
  EXPECT_THAT(StartAll(), ElementsAre(2, 1));
}

TEST_F(ReadyOrderTest, AGroupIsHeldInEveryLaneWhicheverItCameToFirst) {
  Group group("acme");
  Record& first = Ready("a", 0, &group);
  Ready("b", 0, &group);
  Remove(first);
  Ready("b", 0, &group);
  Ready("a", 0, &group);

  order_.SetHeld(group, true);
  EXPECT_EQ(order_.First(), nullptr);
  order_.SetHeld(group, false);
  EXPECT_THAT(StartAll(), ElementsAre(2, 3, 4));
}

TEST_F(ReadyOrderTest, AgreesWithLookingAtEveryRecord) {
  std::mt19937 random(1);
  std::set<std::string> passed_over;
  for (int step = 0; step < 5000; ++step) {
    const std::string lane = std::to_string(random() % 40);
    const auto dice = random() % 10;
    if (dice < 4 || records_.empty()) {
      Ready(lane, static_cast<int32_t>(random() % 3));
    } else if (dice < 8) {
      Record& record = *std::next(records_.begin(), static_cast<int>(random() % records_.size()));
      if (record.lane().records == 1) {  // The lane may go with it, or stay.
        passed_over.erase(record.lane().name);
        order_.Reopen(record.lane().name);
      }
      Remove(record);
    } else if (dice < 9) {
      order_.PassOver(records_.back().lane());
      passed_over.insert(records_.back().lane().name);
    } else {
      order_.Reopen(lane);
      passed_over.erase(lane);
    }

    const Record* best = nullptr;
    for (const Record& record : records_) {
      if (!passed_over.contains(record.lane().name) && (!best || StartsSooner()(&record, best)))
        best = &record;
    }
    ASSERT_EQ(order_.First(), best) << "at step " << step;
  }
}

}  // namespace
}  // namespace taskloop::server
