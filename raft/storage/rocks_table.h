#ifndef KELEK_RAFT_STORAGE_ROCKS_TABLE_H_
#define KELEK_RAFT_STORAGE_ROCKS_TABLE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "base/result.h"
#include "raft/storage/table.h"

namespace kelek::raft {

enum class Access : uint8_t { kCreate, kReadWrite, kReadOnly };

// A RocksDB database in the directory `path`. It is refused if it has lost anything but a write
// that was cut short.
Result<std::unique_ptr<Table>> OpenRocksTable(const std::string& path, Access access);

}  // namespace kelek::raft

#endif  // KELEK_RAFT_STORAGE_ROCKS_TABLE_H_
