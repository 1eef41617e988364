#include "server/store/sqlite/pack.h"

#include <algorithm>
#include <utility>

#include "server/store/sqlite/codec.h"

namespace taskloop::server::sqlite {
namespace {

constexpr size_t kFullPack = 16'300;  // A longer row would spill out of its page.
// SQLite cannot tell that the last page of a long row has been zeroed, but this byte can.
constexpr char kSeal = '\xa5';

// Empty if the row is damaged.
std::string_view Unseal(Connection& db, std::string_view stored) {
  if (stored.ends_with(kSeal)) return stored.substr(0, stored.size() - 1);
  db.Fail(absl::DataLossError("a row has lost its end"));
  return {};
}

Pack::Item ItemAfter(ExecutionId last, Decoder& decoder) {
  uint64_t gap = 0;
  std::string_view record;
  decoder(gap, record);
  return {static_cast<ExecutionId>(static_cast<uint64_t>(last) + gap), record};
}

}  // namespace

const PackTable kHeads = {"SELECT * FROM heads WHERE last_id >= ? ORDER BY last_id LIMIT 1",
                          "REPLACE INTO heads VALUES (?, ?)",
                          "DELETE FROM heads WHERE last_id = ?"};
const PackTable kTasks = {"SELECT * FROM tasks WHERE last_id >= ? ORDER BY last_id LIMIT 1",
                          "REPLACE INTO tasks VALUES (?, ?)",
                          "DELETE FROM tasks WHERE last_id = ?"};
const PackTable kResults = {"SELECT * FROM results WHERE last_id = ?",
                            "REPLACE INTO results VALUES (?, ?)",
                            "DELETE FROM results WHERE last_id = ?"};
const PackTable kSteps = {"SELECT number, data FROM steps WHERE number = ?",
                          "REPLACE INTO steps VALUES (?, NULL, ?)",
                          "DELETE FROM steps WHERE number = ?"};

bool PackBuilder::HasRoomFor(std::string_view record) const {
  return empty() || bytes_.size() + record.size() <= kFullPack;
}

void PackBuilder::Add(ExecutionId id, std::string_view record) {
  Encoder encoder(bytes_);
  encoder(id - std::exchange(last_id_, id), record);
}

std::string PackBuilder::Take() {
  last_id_ = 0;
  return std::exchange(bytes_, {}) + kSeal;
}

// It keeps the buffer, for the next pack.
void PackBuilder::Flush(Connection& db, const PackTable& table, int64_t key) {
  if (empty()) return;
  bytes_ += kSeal;
  db.Run(table.put, key, Blob{bytes_});
  bytes_.clear();
  last_id_ = 0;
}

Pack::Pack(Connection& db, Rows& row) : key_(row.Integer()) {
  const std::string_view stored = Unseal(db, row.Bytes());
  bytes_ = std::make_unique_for_overwrite<char[]>(stored.size());
  stored.copy(bytes_.get(), stored.size());
  Item item;
  for (Decoder decoder({bytes_.get(), stored.size()}); !decoder.at_end();) {
    items_.push_back(item = ItemAfter(item.id, decoder));
  }
}

Pack Pack::Seek(Connection& db, const PackTable& table, int64_t key) {
  Rows row = db.Query(table.seek, key);
  return row.Next() ? Pack(db, row) : Pack();
}

std::optional<std::string_view> Pack::Find(ExecutionId id) const {
  const auto item = std::ranges::lower_bound(items_, id, {}, &Item::id);
  if (item == items_.end() || item->id != id) return std::nullopt;
  return item->record;
}

void Pack::Erase(Connection& db, const PackTable& table, std::span<const ExecutionId> ids) const {
  PackBuilder rest;
  size_t kept = 0;
  for (const auto& [id, record] : items_) {
    if (std::ranges::binary_search(ids, id)) continue;
    rest.Add(id, record);
    ++kept;
  }
  if (kept == items_.size()) return;
  rest.empty() ? db.Run(table.erase, key_) : rest.Flush(db, table, key_);
}

size_t VisitInOnePack(Connection& db, const PackTable& table, std::span<const ExecutionId> ids,
                      absl::FunctionRef<void(size_t, std::string_view)> visit) {
  Rows row = db.Query(table.seek, ids.front());
  if (!row.Next()) return 1;
  const int64_t key = row.Integer();
  Decoder decoder(Unseal(db, row.Bytes()));
  if (!db.ok()) return 1;
  Pack::Item item;
  size_t index = 0;
  for (; index < ids.size() && ids[index] <= key; ++index) {
    while (item.id < ids[index] && !decoder.at_end()) item = ItemAfter(item.id, decoder);
    if (item.id == ids[index]) visit(index, item.record);
  }
  return std::max<size_t>(index, 1);
}

std::optional<std::string_view> PackCursor::Find(ExecutionId id) {
  if (!sought_ || id < *sought_ || id > pack_.key()) {
    pack_ = Pack::Seek(db_, table_, id);
    sought_ = db_.ok() ? std::optional(id) : std::nullopt;
  }
  return pack_.Find(id);
}

}  // namespace taskloop::server::sqlite
