#ifndef KELEK_METADATA_FOLLOWER_H_
#define KELEK_METADATA_FOLLOWER_H_

#include <optional>
#include <string>

#include "base/result.h"
#include "metadata/image.h"

namespace kelek::v1 {
class Update;
}

namespace kelek::metadata {

// Turns the updates of Watch or of a broker's session into images. It never shows part of a
// snapshot or of a change. Not thread-safe.
class Follower {
 public:
  // True if `image()` has moved on. `update` is not a lease. After an error, stop following.
  Result<bool> Receive(const v1::Update& update);
  // Call when a stream ends: the next one resumes from `history_id()` and `image().offset`.
  void DropUnfinished() { unfinished_.reset(); }

  const Image& image() const { return image_; }
  const std::string& history_id() const { return history_id_; }

 private:
  Image image_;
  std::string history_id_;
  std::optional<Image> unfinished_;
};

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_FOLLOWER_H_
