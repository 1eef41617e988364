// A feed is a stream of every change of state that matches a filter.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>

#include "server/engine/base/permissions.h"
#include "server/engine/base/sink.h"
#include "server/store/filter.h"

namespace taskloop::server {

// All shards share it.
class Feed {
 public:
  Feed(Caller caller, v1::ExecutionFilter filter,
       std::shared_ptr<Sink<v1::WatchExecutionsResponse>> sink);

  const v1::ExecutionFilter& filter() const { return filter_; }
  bool closed() const { return sink_->closed(); }
  bool Matches(const Subject& subject) const;
  // Judges by what memory holds of an execution: its state, queue, key, schedule and handler.
  bool MayMatch(const Subject& subject) const;

  // Tells the client that it is subscribed. What is sent before then is dropped.
  void Open();
  void Send(v1::WatchExecutionsResponse response);

 private:
  const Caller caller_;
  const v1::ExecutionFilter filter_;
  v1::ExecutionFilter rough_filter_;  // For MayMatch.
  const std::shared_ptr<Sink<v1::WatchExecutionsResponse>> sink_;
  std::mutex mutex_;
  bool is_open_ = false;
};

// The feeds of one shard. Each is filed under its states and the most telling field of its filter,
// so a change costs nothing for the feeds of other states, keys, labels, schedules, handlers and
// queues. Loop only.
class Feeds {
 public:
  void Add(std::shared_ptr<Feed> feed);

  bool empty() const { return index_.empty(); }
  // Whether the status of a change must be read. See Feed::MayMatch.
  bool Wants(const Subject& subject);

  // Gathers the statuses of one commit, which Flush then sends.
  void Publish(const v1::Execution& status);
  void Flush();

 private:
  struct Outbox {
    std::shared_ptr<Feed> feed;
    v1::WatchExecutionsResponse response;
    size_t bytes = 0;

    void Send();
  };
  using Outboxes = std::vector<std::shared_ptr<Outbox>>;
  // Memory holds no labels, so a feed under kLabel is also under kLabelledQueue. Under the last
  // two,
  // "" is every queue.
  enum class Field { kKey, kLabel, kSchedule, kHandler, kLabelledQueue, kQueue };
  using Heading = std::tuple<State, Field, std::string>;
  using Visitor = absl::FunctionRef<bool(const std::shared_ptr<Outbox>&)>;

  Heading HeadingOf(const v1::ExecutionFilter& filter, State state) const;
  // These stop, and return true, when `visit` does.
  bool VisitUnder(State state, Field field, std::string_view value, Visitor visit);
  bool VisitUnlabelled(const Subject& subject, Visitor visit);
  void SendGathered();
  void DropClosed();

  std::map<Heading, Outboxes, std::less<>> index_;
  size_t added_ = 0;
  Outboxes filled_;
  size_t gathered_bytes_ = 0;
  bool has_closed_ = false;
};

}  // namespace taskloop::server
