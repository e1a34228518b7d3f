#ifndef KELEK_BROKER_LOG_RECOVERY_H_
#define KELEK_BROKER_LOG_RECOVERY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "broker/log/producers.h"
#include "broker/log/segment_index.h"

namespace kelek::broker {

// A place between two batches of a log.
struct LogPosition {
  int64_t offset = 0;
  int64_t segment = 0;  // Its base offset.
  uint64_t byte = 0;    // Within the segment.

  static LogPosition EndOf(const SegmentIndex& index) {
    return {index.end_offset(), index.base_offset(), index.size()};
  }
  auto operator<=>(const LogPosition&) const = default;
};

struct RecoveredLog {
  // Up to here the log is known to be on disk, and was not read.
  LogPosition checkpoint;
  // The base offsets of the segments that lie wholly before the checkpoint.
  std::vector<int64_t> trusted_segments;
  // The others, in order. There is at least one.
  std::vector<SegmentIndex> scanned_segments;
  Producers producers;
};

// Reads a partition's directory from its checkpoint on, and cuts the log at the first batch that is
// torn, fails its checksum or does not have the next offset. What is cut is kept aside.
Result<RecoveredLog> RecoverLog(const std::string& directory);

// The index of a segment that is no longer written, rebuilt if need be. Damage there is an error:
// it is not from a crash, and the records after it were acknowledged.
Result<SegmentIndex> LoadClosedIndex(const std::string& directory, int64_t base_offset);

}  // namespace kelek::broker

#endif  // KELEK_BROKER_LOG_RECOVERY_H_
