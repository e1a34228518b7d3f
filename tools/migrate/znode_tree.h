#ifndef KELEK_TOOLS_MIGRATE_ZNODE_TREE_H_
#define KELEK_TOOLS_MIGRATE_ZNODE_TREE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace kelek::migrate {

struct Znode {
  std::string data;        // Empty for null.
  int32_t version = 0;     // How often the data has been set.
  int64_t created_by = 0;  // The zxid.
  int64_t modified_ms = 0;
  int32_t child_count = 0;
};

// Reads znodes, many at a time. It has no way to write. Paths are relative to the chroot, and the
// answers are in their order. A node that is absent is no error; one that may not be read is.
class ZnodeTree {
 public:
  virtual ~ZnodeTree() = default;

  virtual Result<std::vector<std::optional<Znode>>> Get(std::span<const std::string> paths) = 0;
  // The sorted names of each node's children.
  virtual Result<std::vector<std::vector<std::string>>> List(
      std::span<const std::string> paths) = 0;
};

struct ZooKeeperOptions {
  std::string address;  // HOST[:PORT],...[/CHROOT], as zookeeper.connect has it.
  std::string digest;   // USER:PASSWORD, or empty.
  Millis timeout = Seconds(30);
};

// A session that sees every write committed before the call, under a chroot that has a Kafka
// cluster. After its connection is lost, every read fails.
Result<std::unique_ptr<ZnodeTree>> ConnectToZooKeeper(const ZooKeeperOptions& options);

}  // namespace kelek::migrate

#endif  // KELEK_TOOLS_MIGRATE_ZNODE_TREE_H_
