#include "server/engine/watch/cursor.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace taskloop::server {
namespace {

constexpr size_t kMostPendingBytes = size_t{32} * 1024;
constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

// Grows with each change of an execution's state.
int64_t Rank(const v1::Execution& status) {
  if (IsFinal(status.state())) return kEndless;
  const int64_t attempts = AttemptsStarted(status);
  return 2 * attempts + (status.state() == v1::Execution::STATE_QUEUED ? 1 : 0);
}

}  // namespace

Cursor::Cursor(const Context& context, ExecutionId id, EventSink sink, CursorOptions options)
    : context_(context),
      id_(id),
      sink_(std::move(sink)),
      options_(options),
      hold_(context.holds.Keep(id)),
      output_left_(options.output_limit > 0 ? options.output_limit : kEndless) {}

void Cursor::Join() {
  has_position_ = false;
  CatchUp();
}

void Cursor::CatchUp() {
  context_.loop.AssertInEventLoop();
  is_live_ = false;
  sink_->AwaitTurn([self = shared_from_this(),
                    waiting = context_.deliveries.BeginUnlessSlow(*sink_)](Turn turn) mutable {
    EventLoop& loop = self->context_.loop;
    Deliveries::Ticket ticket = self->context_.deliveries.Begin();
    Post(loop, [self = std::move(self), turn = std::move(turn),
                ticket = std::move(ticket)]() mutable { self->Read(std::move(turn)); });
  });
}

void Cursor::Read(Turn turn) {
  if (closed()) return;
  has_missed_news_ = false;
  const int64_t offset = has_position_ ? offset_ : options_.offset.value_or(kEndless);
  context_.reader.Read(
      [id = id_, offset, gone = sink_->gone()](Store& store) -> absl::StatusOr<Replay> {
        if (gone.stop_requested()) return absl::CancelledError();
        return store.ReadOutput(id, offset);
      },
      context_.loop,
      [self = shared_from_this(), turn = std::move(turn), ticket = context_.deliveries.Begin()](
          absl::StatusOr<Replay> replay) { self->OnReplay(std::move(replay)); });
}

void Cursor::OnReplay(absl::StatusOr<Replay> replay) {
  if (!replay.ok()) return Finish(replay.status());
  auto event = std::make_shared<v1::Event>();
  *event->mutable_execution() = std::move(replay->status);
  context_.live.Decorate(*event->mutable_execution());
  if (!std::exchange(has_position_, true)) {
    offset_ = options_.offset ? replay->offset : event->execution().output_size();
    if (!IsFinal(event->execution().state())) {
      if (options_.snapshot) snapshot_ = event;
      SendStatus(event);
    }
  }
  const SharedEvent present = snapshot_ ? snapshot_ : event;
  const int64_t end = present->execution().output_size();
  SendStored(std::move(replay->outputs), end);
  if (offset_ < end && output_left_ > 0) return CatchUp();

  SendPendingStatuses();
  SendStatus(present);
  if (options_.snapshot) return Finish(absl::OkStatus());
  if (has_missed_news_) return CatchUp();
  is_live_ = true;
}

void Cursor::SendStored(std::vector<v1::Output> outputs, int64_t end) {
  if (outputs.empty() || outputs.front().offset() >= end) {
    offset_ = std::max(offset_, end);  // The rest is no longer kept.
  }
  for (v1::Output& output : outputs) {
    const int64_t room = std::min(output_left_, static_cast<int64_t>(sink_->room()));
    if (output.offset() >= end || room == 0) return;
    offset_ = std::max(offset_, output.offset());
    const int64_t start = offset_;
    const auto fitting = static_cast<size_t>(start - output.offset() + room);
    const bool is_cut = output.data().size() > fitting;
    if (is_cut) output.mutable_data()->resize(fitting);
    auto chunk = std::make_shared<v1::Event>();
    *chunk->mutable_output() = std::move(output);
    SendPendingStatuses();
    SendOutput(chunk);
    output_left_ -= offset_ - start;
    if (is_cut) return;
  }
}

bool Cursor::CanPassOn(const SharedEvent& event) const {
  return is_live_ && event && event->ByteSizeLong() < sink_->room();
}

void Cursor::OnOutput(const SharedEvent& event) {
  if (CanPassOn(event)) return SendOutput(event);
  has_missed_news_ = true;
  if (is_live_) CatchUp();
}

void Cursor::OnStatus(const SharedEvent& event) {
  if (CanPassOn(event)) return SendStatus(event);
  has_missed_news_ = true;
  // A final status can be large, and the store has it.
  if (event && !IsFinal(event->execution().state())) {
    pending_statuses_.push_back(event);
    pending_bytes_ += event->ByteSizeLong();
    while (pending_bytes_ > kMostPendingBytes) TakePendingStatus();
  }
  if (is_live_) CatchUp();
}

void Cursor::OnProgress(int32_t attempt, const v1::Progress& progress) {
  if (!last_status_ || Rank(last_status_->execution()) != 2 * int64_t{attempt} ||
      sink_->room() == 0) {
    return;
  }
  v1::Event event = *last_status_;
  *event.mutable_execution()->mutable_progress() = progress;
  sink_->SendValue(std::move(event));
}

void Cursor::Finish(absl::Status status) {
  if (!std::exchange(is_finished_, true)) sink_->Finish(std::move(status));
}

void Cursor::SendOutput(const SharedEvent& event) {
  const v1::Output& output = event->output();
  const int64_t end = output.offset() + std::ssize(output.data());
  if (end <= offset_ || is_finished_) return;
  if (options_.is_blanked) return void(offset_ = end);
  if (output.offset() >= offset_) {
    sink_->Send(event);
  } else {
    v1::Event rest = *event;
    rest.mutable_output()->mutable_data()->erase(0, offset_ - output.offset());
    rest.mutable_output()->set_offset(offset_);
    sink_->SendValue(std::move(rest));
  }
  offset_ = end;
}

void Cursor::SendStatus(const SharedEvent& event) {
  const v1::Execution& status = event->execution();
  if (last_status_ && Rank(status) <= Rank(last_status_->execution())) return;
  last_status_ = event;
  if (options_.is_blanked) {
    const auto blanked = std::make_shared<v1::Event>(*event);
    blanked->mutable_execution()->clear_result();
    sink_->Send(blanked);
  } else {
    sink_->Send(event);
  }
  if (IsFinal(status.state())) Finish(absl::OkStatus());
}

void Cursor::SendPendingStatuses() {
  while (!pending_statuses_.empty() &&
         pending_statuses_.front()->execution().output_size() <= offset_) {
    SendStatus(TakePendingStatus());
  }
}

SharedEvent Cursor::TakePendingStatus() {
  SharedEvent oldest = std::move(pending_statuses_.front());
  pending_statuses_.pop_front();
  pending_bytes_ -= oldest->ByteSizeLong();
  return oldest;
}

}  // namespace taskloop::server
