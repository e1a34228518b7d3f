#ifndef KELEK_RAFT_STORAGE_WAL_CHECK_H_
#define KELEK_RAFT_STORAGE_WAL_CHECK_H_

#include <string>

#include "base/result.h"

namespace kelek::raft {

// Fails if the RocksDB database at `path` has no write-ahead log, or one in which a whole record
// follows a damaged one. RocksDB itself takes a zeroed header for padding, and a length that
// overshoots the file for a torn tail, and would open without the records after them.
Result<> CheckWriteAheadLogs(const std::string& path);

}  // namespace kelek::raft

#endif  // KELEK_RAFT_STORAGE_WAL_CHECK_H_
