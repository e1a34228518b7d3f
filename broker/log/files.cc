#include "broker/log/files.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <sys/stat.h>

#include "base/crc32c.h"
#include "base/file.h"
#include "base/text.h"

namespace kelek::broker {
namespace {

constexpr std::string_view kSegmentSuffix = ".log";
constexpr size_t kOffsetDigits = 20;
constexpr int16_t kDerivedVersion = 1;
constexpr size_t kMaxDerivedBytes = size_t{64} << 20;

// A derived file is a checksum of the rest, a version, and its parts.
template <typename... Parts>
std::string EncodeDerived(const Parts&... parts) {
  kafka::Output output;
  kafka::Writer(output, kDerivedVersion, /*flexible=*/false)
      .WriteAll(uint32_t{0}, kDerivedVersion, parts...);
  StoreBigEndian(output.bytes.data(), Crc32c(std::string_view(output.bytes).substr(4)));
  return std::move(output.bytes);
}

template <typename... Parts>
Result<bool> ReadDerived(const std::string& path, Parts&... parts) {
  if (!PathExists(path)) return false;
  KELEK_ASSIGN(const std::string bytes, ReadFile(path, kMaxDerivedBytes));
  kafka::Reader in(bytes, kDerivedVersion, /*flexible=*/false, kMaxDerivedBytes);
  uint32_t checksum = 0;
  in.Read(checksum);
  if (checksum == Crc32c(in.rest())) {
    int16_t version = 0;
    in.Read(version);
    if (version > kDerivedVersion) {
      return Fail("{} has format version {}, and this release reads up to {}", path, version,
                  kDerivedVersion);
    }
    in.ReadAll(parts...);
    if (in.fault() == nullptr) return true;
  }
  LOG(WARNING) << path << " is damaged, and will be rebuilt from the segments";
  return false;
}

}  // namespace

std::string SegmentPath(const std::string& directory, int64_t base_offset) {
  return fmt::format("{}/{:020}{}", directory, base_offset, kSegmentSuffix);
}

std::string IndexPath(const std::string& directory, int64_t base_offset) {
  return fmt::format("{}/{:020}.kelek-index", directory, base_offset);
}

std::string CheckpointPath(const std::string& directory) { return directory + "/kelek-checkpoint"; }

std::string TopicIdPath(const std::string& directory) { return directory + "/partition.metadata"; }

Result<std::vector<int64_t>> ListSegments(const std::string& directory) {
  KELEK_ASSIGN(const std::vector<std::string> names, ListDirectory(directory));
  std::vector<int64_t> base_offsets;
  for (const std::string_view name : names) {
    if (name.size() <= kOffsetDigits || name.substr(kOffsetDigits) != kSegmentSuffix) continue;
    const auto base_offset = ParseNumber<int64_t>(name.substr(0, kOffsetDigits));
    if (base_offset && *base_offset >= 0) base_offsets.push_back(*base_offset);
  }
  return base_offsets;
}

Result<> CreatePartitionDirectory(const std::string& directory, Uuid topic_id) {
  if (mkdir(directory.c_str(), 0755) != 0) return FailWithErrno("create", directory);
  const auto file = File::Open(TopicIdPath(directory), O_WRONLY | O_CREAT | O_EXCL);
  Result<> written = file ? file->WriteAt(0, "version: 0\ntopic_id: " + topic_id.ToString())
                          : std::unexpected(file.error());
  if (!written) KELEK_TRY(RemoveTree(directory));
  return written;
}

Result<Uuid> ReadTopicId(const std::string& directory) {
  const std::string path = TopicIdPath(directory);
  if (!PathExists(path)) return Uuid{};
  KELEK_ASSIGN(const std::string text, ReadFile(path, /*max_bytes=*/65536));
  Uuid id;
  for (const std::string_view line : SplitList(text, '\n')) {
    const std::vector<std::string_view> pair = SplitList(line, ':');
    if (pair.size() != 2) continue;
    if (pair[0] == "version" && ParseNumber<int>(pair[1]).value_or(0) > 0) {
      return Fail("{} has format version {}, and this release reads only 0", path, pair[1]);
    }
    if (pair[0] == "topic_id") id = Uuid::Parse(pair[1]).value_or(Uuid{});
  }
  return id;
}

std::string EncodeIndex(const SegmentIndex& index) { return EncodeDerived(index); }

Result<std::optional<SegmentIndex>> ReadIndex(const std::string& directory, int64_t base_offset) {
  SegmentIndex index;
  KELEK_ASSIGN(const bool found, ReadDerived(IndexPath(directory, base_offset), index));
  if (!found || index.base_offset() != base_offset) return std::nullopt;
  return index;
}

std::string EncodeCheckpoint(const SegmentIndex& last_segment, const Producers& producers) {
  return EncodeDerived(last_segment, producers);
}

Result<std::optional<Checkpoint>> ReadCheckpoint(const std::string& directory) {
  Checkpoint checkpoint;
  KELEK_ASSIGN(const bool found, ReadDerived(CheckpointPath(directory), checkpoint.last_segment,
                                             checkpoint.producers));
  if (!found) return std::nullopt;
  return checkpoint;
}

}  // namespace kelek::broker
