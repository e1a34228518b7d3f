#ifndef KELEK_BROKER_LOG_FILES_H_
#define KELEK_BROKER_LOG_FILES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/uuid.h"
#include "broker/log/producers.h"
#include "broker/log/segment_index.h"

namespace kelek::broker {

// The files in a partition's directory. docs/log-format.md describes each.

std::string SegmentPath(const std::string& directory, int64_t base_offset);
std::string IndexPath(const std::string& directory, int64_t base_offset);
std::string CheckpointPath(const std::string& directory);
std::string TopicIdPath(const std::string& directory);

// The base offsets of the segments, in order.
Result<std::vector<int64_t>> ListSegments(const std::string& directory);

// Makes the directory and names its topic there. Syncs nothing.
Result<> CreatePartitionDirectory(const std::string& directory, Uuid topic_id);
// Nil if the directory does not say.
Result<Uuid> ReadTopicId(const std::string& directory);

// The state of a log at a point up to which it is on disk, so that recovery can start there.
struct Checkpoint {
  SegmentIndex last_segment;
  Producers producers;
};

// Indexes and checkpoints are derived from the segments. One that is missing or damaged reads as
// nothing; only an I/O failure or a newer format is an error.
std::string EncodeIndex(const SegmentIndex& index);
Result<std::optional<SegmentIndex>> ReadIndex(const std::string& directory, int64_t base_offset);
std::string EncodeCheckpoint(const SegmentIndex& last_segment, const Producers& producers);
Result<std::optional<Checkpoint>> ReadCheckpoint(const std::string& directory);

}  // namespace kelek::broker

#endif  // KELEK_BROKER_LOG_FILES_H_
