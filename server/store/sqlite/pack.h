// A pack is a row that holds the records of several executions, by rising id.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/batch.h"
#include "server/store/sqlite/connection.h"

namespace taskloop::server::sqlite {

// Each statement takes a key. Where that is an id, it is the last that the pack was written with,
// and no other pack has an id within its range.
struct PackTable {
  const char* seek;  // Gives the key and the pack of the first row from there on.
  const char* put;
  const char* erase;
};

extern const PackTable kHeads;
extern const PackTable kTasks;
extern const PackTable kResults;
extern const PackTable kSteps;  // By number.

class PackBuilder {
 public:
  bool empty() const { return bytes_.empty(); }
  ExecutionId last_id() const { return last_id_; }
  // Whether it would still fit in a page. Anything fits in an empty one.
  bool HasRoomFor(std::string_view record) const;

  void Add(ExecutionId id, std::string_view record);
  std::string Take();  // Returns it as it is stored, and starts afresh.
  // Writes it, unless it is empty, and starts afresh.
  void Flush(Connection& db, const PackTable& table, int64_t key);

 private:
  std::string bytes_;
  ExecutionId last_id_ = 0;
};

class Pack {
 public:
  struct Item {
    ExecutionId id = 0;
    std::string_view record;
  };

  Pack() = default;
  // Takes the row's next two columns.
  Pack(Connection& db, Rows& row);
  // The first with `key` or a later one. If there is none, it is empty and has the largest key.
  static Pack Seek(Connection& db, const PackTable& table, int64_t key);

  int64_t key() const { return key_; }
  std::span<const Item> items() const { return items_; }
  std::optional<std::string_view> Find(ExecutionId id) const;

  // Writes it back without `ids`, which rise.
  void Erase(Connection& db, const PackTable& table, std::span<const ExecutionId> ids) const;

 private:
  int64_t key_ = std::numeric_limits<int64_t>::max();
  std::unique_ptr<char[]> bytes_;
  std::vector<Item> items_;
};

// Visits the records of those `ids`, which rise, that lie in the pack where the first would, and
// returns how many ids that pack answers for. It copies nothing, so it suits ids that lie far
// apart.
size_t VisitInOnePack(Connection& db, const PackTable& table, std::span<const ExecutionId> ids,
                      absl::FunctionRef<void(size_t index, std::string_view record)> visit);

// Finds records in a table whose keys are ids. Neighbours cost one read.
class PackCursor {
 public:
  PackCursor(Connection& db, const PackTable& table) : db_(db), table_(table) {}

  // The view lasts until the next call.
  std::optional<std::string_view> Find(ExecutionId id);

 private:
  Connection& db_;
  const PackTable& table_;
  Pack pack_;
  std::optional<ExecutionId> sought_;  // `pack_` answers from here to its key.
};

}  // namespace taskloop::server::sqlite
