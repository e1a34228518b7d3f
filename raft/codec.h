#ifndef KELEK_RAFT_CODEC_H_
#define KELEK_RAFT_CODEC_H_

// To and from the bytes of raft.proto. What is decoded is well-formed, whoever sent it.

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/uuid.h"
#include "raft/core/durable.h"
#include "raft/core/message.h"
#include "raft/core/run.h"

namespace kelek::raft {

// Each names its directory, so that parts of different directories are never taken for one.
struct StoredLogHead {
  Uuid directory;
  LogHead head;
};

struct StoredStateHead {
  Uuid directory;
  bool second_area = false;
  SnapshotLabel label;
};

std::string Encode(const Message& message);
std::string Encode(const Run& run);
std::string Encode(const StoredLogHead& stored);
std::string Encode(const StoredStateHead& stored);

// Nothing if the message is of a kind that only a later version knows.
Result<std::optional<Message>> DecodeMessage(std::string_view bytes);
Result<Run> DecodeRun(std::string_view bytes);
Result<StoredLogHead> DecodeLogHead(std::string_view bytes);
Result<StoredStateHead> DecodeStateHead(std::string_view bytes);

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CODEC_H_
