#include "server/engine/pins.h"

namespace taskloop::server {

bool Pins::Holds(ExecutionId id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return false;
  entry->second.was_asked_for = true;
  return true;
}

void Pins::OnRelease(std::function<void()> callback) {
  const std::lock_guard lock(mutex_);
  on_release_ = std::move(callback);
}

Pin::Pin(std::shared_ptr<Pins> pins, ExecutionId id) : pins_(std::move(pins)), id_(id) {
  const std::lock_guard lock(pins_->mutex_);
  ++pins_->entries_[id].count;
}

Pin::~Pin() {
  if (!pins_) return;
  const std::lock_guard lock(pins_->mutex_);
  const auto entry = pins_->entries_.find(id_);
  if (--entry->second.count > 0) return;
  if (entry->second.was_asked_for && pins_->on_release_) pins_->on_release_();
  pins_->entries_.erase(entry);
}

}  // namespace taskloop::server
