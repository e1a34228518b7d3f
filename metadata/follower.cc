#include "metadata/follower.h"

#include <utility>

#include "metadata/apply.h"

namespace kelek::metadata {

Result<bool> Follower::Receive(const v1::Update& update) {
  if (update.reset()) {
    unfinished_.emplace();
  } else if (!unfinished_) {
    if (update.history_id() != history_id_ || update.offset() < image_.offset) {
      return Fail("an update to offset {} of history {} does not follow offset {} of history {}",
                  update.offset(), update.history_id(), image_.offset, history_id_);
    }
    unfinished_ = image_;
  }
  KELEK_TRY(Apply(update, *unfinished_));
  if (update.more()) return false;

  image_ = *std::exchange(unfinished_, std::nullopt);
  image_.offset = update.offset();
  history_id_ = update.history_id();
  return true;
}

}  // namespace kelek::metadata
