#ifndef KELEK_TESTS_SIM_IMAGE_AUDITOR_H_
#define KELEK_TESTS_SIM_IMAGE_AUDITOR_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "metadata/image.h"
#include "tests/sim/world.h"

namespace kelek::sim {

// The only ACLs ever created come in one request of this many, too large for one log entry.
inline constexpr size_t kAclsInTransaction = 1100;

// Checks each committed image of one controller.
class ImageAuditor {
 public:
  using Digests = std::map<uint64_t, size_t>;  // By offset, shared by all controllers.

  ImageAuditor(World& world, Digests& digests) : world_(world), digests_(digests) {}

  void OnRestored(const metadata::Image& image);
  void OnCommitted(const metadata::Image& image);

 private:
  void MoveTo(const metadata::Image& image);
  void CheckElections(const metadata::Image& image);

  World& world_;
  Digests& digests_;
  metadata::Image previous_;
  std::map<std::string, size_t> hashes_;  // Of each record of its snapshot.
  size_t digest_ = 0;
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_IMAGE_AUDITOR_H_
