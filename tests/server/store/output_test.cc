#include "tests/server/store/fixture.h"

namespace taskloop::server {
namespace {

using testing::Pair;

TEST_P(StoreTest, OutputIsReadFromTheChunkThatHoldsTheOffset) {
  Commit(BatchOf(Created(1), Created(2)));
  const v1::Output second = Chunk(1, 3, {"\0\xff\\", 3});
  Commit({.outputs = {Chunk(1, 0, "abc"), Chunk(2, 0, "other"), second, Chunk(1, 6, "z")}});

  for (const int64_t offset : {4, -3}) {
    const Replay replay = Ok(reader().ReadOutput(1, offset));
    EXPECT_EQ(replay.offset, 4);
    EXPECT_EQ(replay.status.output_size(), 7);
    ASSERT_EQ(replay.outputs.size(), 2);
    EXPECT_EQ(replay.outputs[0].DebugString(), second.DebugString());
  }
  EXPECT_EQ(Ok(reader().ReadOutput(1, -100)).offset, 0);
  EXPECT_EQ(Ok(reader().ReadOutput(1, -100)).outputs.size(), 3);
  EXPECT_EQ(Ok(reader().ReadOutput(1, 7)).outputs.size(), 0);
  EXPECT_EQ(Ok(reader().ReadOutput(1, kPastLastId)).outputs.size(), 0);
  EXPECT_THAT(KeptOutput(2), Pair(0, "other"));
}

TEST_P(StoreTest, APageOfOutputIsBoundedInBytesAndChunks) {
  Commit(BatchOf(Created(1), Created(2)));
  constexpr int64_t kQuarter = kPageBytes / 4;
  Batch batch;
  for (int i = 0; i < 6; ++i) {
    batch.outputs.push_back(Chunk(1, i * kQuarter, std::string(kQuarter, 'x')));
  }
  for (int i = 0; i < 1500; ++i) batch.outputs.push_back(Chunk(2, i, "y"));
  Commit(std::move(batch));

  EXPECT_EQ(Ok(reader().ReadOutput(1, 0)).outputs.size(), 4);
  EXPECT_EQ(Ok(reader().ReadOutput(2, 0)).outputs.size(), 1000);
  EXPECT_EQ(KeptOutput(1).second.size(), 6 * kQuarter);
  EXPECT_THAT(KeptOutput(2), Pair(0, std::string(1500, 'y')));
}

TEST_P(StoreTest, ExactlyTheLastBytesOfOutputAreKept) {
  Open(GetParam(), /*max_output=*/5);
  Commit(BatchOf(Created(1), Created(2)));

  Commit({.outputs = {Chunk(1, 0, "abc"), Chunk(1, 3, "de"), Chunk(2, 0, "0123456789")}});
  EXPECT_THAT(KeptOutput(1), Pair(0, "abcde"));
  Commit({.outputs = {Chunk(1, 5, "f")}});
  EXPECT_THAT(KeptOutput(1), Pair(1, "bcdef"));
  Commit({.outputs = {Chunk(1, 6, "gh")}});
  EXPECT_THAT(KeptOutput(1), Pair(3, "defgh"));
  Commit({.outputs = {Chunk(1, 8, "ijklmno")}});
  EXPECT_THAT(KeptOutput(1), Pair(10, "klmno"));
  EXPECT_EQ(Get(1).output_size(), 15);
  EXPECT_THAT(KeptOutput(2), Pair(5, "56789"));
}

}  // namespace
}  // namespace taskloop::server
