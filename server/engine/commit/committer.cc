#include "server/engine/commit/committer.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

namespace taskloop::server {
namespace {

constexpr std::chrono::seconds kMemoryOfCompany(1);

// A commit cannot be quicker than a sync. In company it may take about as much again, so the limit
// follows the disk: what a fast one writes in that time.
constexpr double kBytesPerSecond = 1e9;
constexpr size_t kLeastLimit = 64 * 1024;

}  // namespace

void Committer::Commit(Batch& batch, size_t bytes, Done done) {
  Post(writer_.loop(), [this, request = Request{&batch, bytes, std::move(done)}]() mutable {
    if (waiting_.empty()) CommitAfterRoundInLoop();
    waiting_.push_back(std::move(request));
  });
}

void Committer::NoteActive(const void* queue) {
  const void* const last = last_active_.exchange(queue);
  if (last != queue && last != nullptr) has_company_ = true;
}

void Committer::CommitAfterRoundInLoop() {
  writer_.loop().ExecuteAfterRound([this] { CommitNextInLoop(); }).IgnoreError();
}

void Committer::CommitNextInLoop() {
  AdjustLimitInLoop();
  const bool small_only = !were_large_passed_ && std::ranges::any_of(waiting_, &Request::is_small);
  if (small_only || !WriteAheadInLoop()) CommitInLoop(TakeInLoop(small_only));
  were_large_passed_ = small_only && !waiting_.empty();
  // By way of another round, so that those that have arrived meanwhile are in the running.
  if (!waiting_.empty()) Post(writer_.loop(), [this] { CommitAfterRoundInLoop(); });
}

// A batch can be far over the limit, since a submission cannot be split. Its tasks go ahead in
// small steps, which shortens the wait of others without taking from the queue's allowance for
// starts.
bool Committer::WriteAheadInLoop() {
  const auto large = std::ranges::find(waiting_, false, &Request::is_small);
  return limit_ < kLimitAlone && large != waiting_.end() &&
         writer_.store().WriteAhead(*large->batch, limit_ / 2);
}

void Committer::CommitInLoop(std::vector<Request> requests) {
  std::vector<Batch*> batches(requests.size());
  std::ranges::transform(requests, batches.begin(), &Request::batch);

  const TimePoint start = writer_.loop().Now();
  absl::Status status = writer_.store().Commit(batches);
  if (!status.ok()) {
    const std::string message = absl::StrCat("the store cannot save: ", status.message());
    status =
        absl::IsDataLoss(status) ? absl::DataLossError(message) : absl::UnavailableError(message);
  }
  health_.OnCommit(status);
  for (Request& request : requests) request.done(status);
  const absl::Duration time = absl::FromChrono(writer_.loop().Now() - start);
  if (status.ok()) quickest_ = std::min(quickest_ * 1.01 + absl::Microseconds(1), time);
  head_start_.OnCommit(time);
  meter_(time);
}

// Large batches go in the order of their arrival, and are passed over only once in a row. Deleting
// goes along with them whatever its place, or enough producers could outrun it.
std::vector<Committer::Request> Committer::TakeInLoop(bool small_only) {
  std::vector<Request> next;
  size_t bytes = 0;
  for (Request& request : std::exchange(waiting_, {})) {
    const bool goes =
        request.is_small() || (!small_only && (bytes < limit_ || !request.batch->expiry.empty()));
    if (goes) bytes += request.bytes;
    goes ? next.push_back(std::move(request)) : waiting_.push_back(std::move(request));
  }
  return next;
}

void Committer::AdjustLimitInLoop() {
  const TimePoint now = writer_.loop().Now();
  if (has_company_.exchange(false)) alone_from_ = now + kMemoryOfCompany;
  const auto in_company = static_cast<size_t>(absl::ToDoubleSeconds(quickest_) * kBytesPerSecond);
  limit_ = now < alone_from_ ? std::clamp(in_company, kLeastLimit, kLimitAlone / 4) : kLimitAlone;
}

}  // namespace taskloop::server
