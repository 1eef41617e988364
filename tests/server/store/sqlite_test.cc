// What only the SQLite store has: packs, and pages that can be damaged.

#include <fstream>

#include "common/text_file.h"
#include "server/store/sqlite/file.h"
#include "tests/server/store/fixture.h"

namespace taskloop::server {
namespace {

using sqlite::kPageSize;
using testing::ElementsAre;

class SqliteTest : public StoreFixture {
 protected:
  void SetUp() override { Open(Kind::kSqlite); }

  // The store stays open, since a small one is checked whole at the start.
  void ZeroLastPageWith(const std::string& text) {
    const auto db = Ok(sqlite::Connect(file()));
    ASSERT_EQ(db->RunScript("PRAGMA wal_checkpoint(TRUNCATE)"), absl::OkStatus());
    const size_t found = Ok(ReadFile(file())).rfind(text);
    ASSERT_NE(found, std::string::npos);
    std::fstream(file(), std::ios::in | std::ios::out | std::ios::binary)
            .seekp(static_cast<std::streamoff>(found / kPageSize * kPageSize))
        << std::string(kPageSize, '\0');
    // Another's commit makes the connections forget their pages.
    ASSERT_EQ(db->RunScript("UPDATE counters SET value = value + 1 WHERE name = 'recoveries'"),
              absl::OkStatus());
  }

  void DeleteAll(std::vector<ExecutionId> ids) {
    while (!ids.empty()) {
      const size_t done = Commit({.expiry = {ids}}).expiry.done;
      ASSERT_GT(done, 0);
      ids.erase(ids.begin(), ids.begin() + static_cast<ptrdiff_t>(done));
    }
  }
};

TEST_F(SqliteTest, NothingIsLeftOfWhatHasBeenDeleted) {
  const int64_t empty = BytesInUse();
  Batch created;
  Batch started;
  Batch ended;
  Expiry odd;
  Expiry even;
  for (ExecutionId id = 1; id <= 2000; ++id) {
    created.changes.push_back(Created(id, {.task = TaskBytes(std::string(id % 300, 't'))}));
    started.changes.push_back(Started(id, 1, {std::to_string(id % 50), absl::Seconds(1)}));
    ended.changes.push_back(Succeeded(id, 1, std::string(id % 600, 'r')));
    (id % 2 == 0 ? even : odd).ids.push_back(id);
  }
  for (Batch* batch : {&created, &started, &ended}) Commit(std::move(*batch));

  Commit({.expiry = odd});
  EXPECT_EQ(Selected().size(), 1000);
  Commit({.expiry = even});

  EXPECT_EQ(BytesInUse(), empty);
  const auto db = Ok(sqlite::Connect(file()));
  EXPECT_EQ(db->Integer(R"sql(
      SELECT count(*) FROM (SELECT 1 FROM heads UNION ALL SELECT 1 FROM tasks UNION ALL
                            SELECT 1 FROM results UNION ALL SELECT 1 FROM marks UNION ALL
                            SELECT 1 FROM steps UNION ALL SELECT 1 FROM blocks))sql"),
            0);
}

TEST_F(SqliteTest, TasksWrittenAheadCountOnlyOnceTheirBatchIsCommitted) {
  const int64_t empty = BytesInUse();
  const auto task = [](ExecutionId id, char filler) {
    return TaskBytes(std::string(id % 7 == 0 ? 10 : 1000, filler) + std::to_string(id));
  };
  const auto written_ahead = [&](char filler) {
    Batch batch;
    for (ExecutionId id = 1; id <= 600; ++id) {
      batch.changes.push_back(Created(id, {.task = task(id, filler)}));
    }
    while (writer().WriteAhead(batch, 100'000)) {
    }
    EXPECT_GT(BytesInUse(), empty + 400'000);
    EXPECT_THAT(Selected(), ElementsAre());
    return batch;
  };

  written_ahead('a');
  Open(Kind::kSqlite);
  EXPECT_EQ(BytesInUse(), empty);

  Batch refusal;
  for (const Change& change : written_ahead('b').changes)
    refusal.withdrawals.push_back({change.id});
  Commit(std::move(refusal));
  EXPECT_EQ(BytesInUse(), empty);

  Commit(written_ahead('c'));
  Open(Kind::kSqlite);
  for (ExecutionId id = 1; id <= 600; ++id)
    EXPECT_EQ(Get(id).task().SerializeAsString(), task(id, 'c'));
}

TEST_F(SqliteTest, ADamagedTaskStartsEmptyAndCanBeDeleted) {
  const std::string filler(100'000, 'x');
  Commit(BatchOf(Created(1, {.task = TaskBytes(filler + "last page" + filler.substr(0, 9))}),
                 Created(2, {.task = TaskBytes(filler + "in the middle" + filler)}),
                 Created(3, {.task = TaskBytes(filler)})));
  ZeroLastPageWith("last page");
  ZeroLastPageWith("in the middle");

  const Batch starts = Commit(BatchOf(Started(1), Started(2), Started(3)));
  EXPECT_EQ(starts.changes[0].read.task, "");
  EXPECT_EQ(starts.changes[1].read.task, "");
  EXPECT_TRUE(starts.changes[2].read.task == TaskBytes(filler));
  EXPECT_EQ(Unfinished().size(), 3);

  Commit(BatchOf(Failed(1), Failed(2), Succeeded(3)));
  EXPECT_EQ(Get(2).state(), v1::Execution::STATE_FAILED);
  DeleteAll({1, 2, 3});
  EXPECT_THAT(Selected(), ElementsAre());
}

TEST_F(SqliteTest, ATaskWhoseReplacementIsDamagedStartsEmptyAndItsNeighboursWhole) {
  const std::string large = TaskBytes(std::string(500, 'x'));
  Commit(
      BatchOf(Created(1, {.task = TaskBytes("old"), .sharing = "s"}), Created(2, {.task = large})));
  Change replacement{.id = 1};
  replacement.ReplaceTask(TaskBytes("the replacement"));
  Commit(BatchOf(std::move(replacement)));
  ZeroLastPageWith("the replacement");

  const Batch starts = Commit(BatchOf(Started(1), Started(2)));

  EXPECT_EQ(starts.changes[0].read.task, "");
  EXPECT_EQ(starts.changes[1].read.task, large);
}

TEST_F(SqliteTest, NewTasksAreSavedWhenThePageThatTheyWouldJoinIsDamaged) {
  const std::string task = TaskBytes("the newest" + std::string(500, 'x'));
  Commit(BatchOf(Created(1, {.task = task})));
  ZeroLastPageWith("the newest");

  Commit(BatchOf(Created(2, {.task = task})));

  EXPECT_EQ(Commit(BatchOf(Started(2))).changes[0].read.task, task);
}

TEST_F(SqliteTest, ThoseOnADamagedPageOfHeadsAreDroppedAndTheRestGoOn) {
  Batch batch;
  for (ExecutionId id = 1; id <= 1500; ++id) {
    batch.changes.push_back(Created(id, {.name = std::string(100, id == 700 ? '!' : 'n')}));
  }
  Commit(std::move(batch));
  ZeroLastPageWith(std::string(100, '!'));

  const std::vector<ExecutionId> left = Selected();
  EXPECT_THAT(left, testing::Not(testing::Contains(700)));
  EXPECT_GT(left.size(), 1350);
  EXPECT_EQ(Unfinished().size(), left.size());
  EXPECT_EQ(reader().GetExecution(700, Detail::kTask).status(), UnknownExecution(700));

  const Batch starts = Commit(BatchOf(Watched(Started(700)), Started(1000), Created(1501)));
  EXPECT_EQ(starts.changes[0].read.task, "");
  EXPECT_EQ(starts.changes[1].read.task, TaskBytes("1000"));
  Commit(BatchOf(Failed(700)));
  EXPECT_EQ(Ok(reader().ListEnded(1, 1501)).size(), 1);
  DeleteAll({700});
  EXPECT_EQ(Ok(reader().ListEnded(1, 1501)).size(), 0);
}

TEST_F(SqliteTest, DamagedOutputFailsOnlyItsOwnReads) {
  const std::string filler(100'000, 'x');
  Commit(BatchOf(Created(1), Created(2), Created(3), Cancelled(1), Cancelled(2), Cancelled(3)));
  Commit({.outputs = {Chunk(2, 0, filler + "old output" + filler), Chunk(3, 0, filler)}});
  ZeroLastPageWith("old output");

  EXPECT_TRUE(absl::IsDataLoss(reader().ReadOutput(2, 0).status()));
  EXPECT_TRUE(KeptOutput(3).second == filler);

  Batch batch = BatchOf(Created(4));
  batch.expiry.ids = {1, 2, 3};
  EXPECT_EQ(Commit(std::move(batch)).expiry.done, 1);
  DeleteAll({2, 3});
  EXPECT_THAT(Selected(), ElementsAre(4));
}

}  // namespace
}  // namespace taskloop::server
