#include "broker/log/recovery.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include "base/clock.h"
#include "base/crc32c.h"
#include "base/file.h"
#include "base/uuid.h"
#include "broker/log/files.h"

namespace kelek::broker {
namespace {

// Reads a file forwards in large pieces, with memory that no length in the file can inflate.
class ForwardReader {
 public:
  static constexpr size_t kPieceBytes = size_t{256} << 10;

  explicit ForwardReader(const File& file) : file_(file) {}

  // Up to kPieceBytes from `position`. Fewer than `at_least` only at the end of the file.
  Result<std::string_view> From(uint64_t position, size_t at_least) {
    if (position < start_ || position + at_least > start_ + piece_.size()) {
      piece_.resize(kPieceBytes);
      KELEK_ASSIGN(const size_t size, file_.ReadAt(position, piece_));
      piece_.resize(size);
      start_ = position;
    }
    return std::string_view(piece_).substr(position - start_);
  }

  // Whether the bytes from `start` to `end` exist and have this checksum.
  Result<bool> Matches(uint64_t start, uint64_t end, uint32_t checksum) {
    uint32_t so_far = 0;
    while (start < end) {
      KELEK_ASSIGN(std::string_view bytes, From(start, 1));
      if (bytes.empty()) return false;
      bytes = bytes.substr(0, end - start);
      so_far = Crc32c(bytes, so_far);
      start += bytes.size();
    }
    return so_far == checksum;
  }

 private:
  const File& file_;
  uint64_t start_ = 0;
  std::string piece_;
};

// Whether a whole message in one of Kafka's two older formats is there, rather than a torn batch.
bool LooksLikeOlderFormat(const BatchHeader& header, const SegmentIndex& index,
                          uint64_t file_size) {
  constexpr int32_t kSmallestMessage = 14;
  // A torn header has zeros from some point on. These formats keep their checksum where ours has
  // the leader epoch, and their sizes after the magic.
  return (header.magic == 0 || header.magic == 1) && header.length >= kSmallestMessage &&
         header.base_offset >= index.end_offset() && index.size() + header.size() <= file_size &&
         (header.checksum != 0 || header.attributes != 0 || header.last_offset_delta != 0);
}

// Extends `index` with each good batch that follows it in the file. Returns the bytes left over.
Result<uint64_t> Scan(const File& file, SegmentIndex& index, Producers* producers) {
  KELEK_ASSIGN(const uint64_t file_size, file.Size());
  const int64_t now_ms = WallClockMs();
  ForwardReader reader(file);
  while (index.size() + BatchHeader::kSize <= file_size) {
    const uint64_t start = index.size();
    KELEK_ASSIGN(const std::string_view bytes, reader.From(start, BatchHeader::kSize));
    if (bytes.size() < BatchHeader::kSize) return Fail("{} shrank while being read", file.path());
    const auto header = BatchHeader::Load(bytes.data());
    if (LooksLikeOlderFormat(header, index, file_size)) {
      return Fail("{} holds a message in format {} at byte {}, and only format 2 is supported",
                  file.path(), header.magic, start);
    }
    if (!header.IsPlausible() || header.base_offset != index.end_offset() || !index.Fits(header))
      break;
    KELEK_ASSIGN(const bool intact, reader.Matches(start + BatchHeader::kChecksumStart,
                                                   start + header.size(), header.checksum));
    if (!intact) break;
    index.Add(header);
    if (producers != nullptr) producers->Record(header, now_ms);
  }
  return file_size - index.size();
}

Result<> RemoveIfPresent(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) return FailWithErrno("remove", path);
  return {};
}

// No crash takes away what a checkpoint covers. To carry on then would reuse offsets.
Result<std::optional<Checkpoint>> UsableCheckpoint(const std::string& directory) {
  KELEK_ASSIGN(std::optional<Checkpoint> checkpoint, ReadCheckpoint(directory));
  if (!checkpoint) return std::nullopt;
  const SegmentIndex& last = checkpoint->last_segment;
  if (const std::string path = SegmentPath(directory, last.base_offset()); PathExists(path)) {
    KELEK_ASSIGN(const File file, File::Open(path, O_RDONLY));
    KELEK_ASSIGN(const uint64_t size, file.Size());
    if (size >= last.size()) return checkpoint;
  }
  return Fail(
      "{} had records up to offset {} on disk, and some are gone: put them back, or remove {} to "
      "accept the loss",
      directory, last.end_offset(), CheckpointPath(directory));
}

std::string OrphanPath(const std::string& segment_path) {
  return fmt::format("{}.{}.orphan", segment_path, Uuid::Random().ToString());
}

// What follows a bad batch may be acknowledged records, if the cause was the disk and not a crash.
Result<> SaveTail(const File& file, uint64_t start) {
  ForwardReader reader(file);
  std::optional<File> copy;
  for (uint64_t at = start;;) {
    KELEK_ASSIGN(const std::string_view piece, reader.From(at, 1));
    if (piece.empty()) break;
    if (piece.find_first_not_of('\0') != std::string_view::npos && !copy) {
      KELEK_ASSIGN(copy, File::Open(OrphanPath(file.path()), O_WRONLY | O_CREAT | O_EXCL));
    }
    if (copy) {
      if (Result<> written = copy->WriteAt(at - start, piece); !written) {
        KELEK_TRY(RemoveIfPresent(copy->path()));
        return written;
      }
    }
    at += piece.size();
  }
  if (!copy) return {};
  LOG(ERROR) << file.path() << " is torn or damaged at byte " << start << ": the rest is kept as "
             << copy->path();
  return copy->Sync();
}

// Segments that follow a hole cannot be served, but only an operator may erase them.
Result<> SetAsideSegment(const std::string& directory, int64_t base_offset) {
  const std::string path = SegmentPath(directory, base_offset);
  const std::string aside = OrphanPath(path);
  LOG(ERROR) << "the records before " << path << " are incomplete: renaming it to " << aside;
  KELEK_TRY(RemoveIfPresent(IndexPath(directory, base_offset)));
  return RenameDurably(path, aside);
}

// Scans on from `index` and cuts the file after the last good batch.
Result<> RecoverSegment(const std::string& directory, SegmentIndex& index, Producers& producers) {
  KELEK_ASSIGN(const File file,
               File::Open(SegmentPath(directory, index.base_offset()), O_RDWR | O_CREAT));
  KELEK_TRY(RemoveIfPresent(IndexPath(directory, index.base_offset())));
  KELEK_ASSIGN(const uint64_t left_over, Scan(file, index, &producers));
  if (left_over == 0) return {};
  LOG(WARNING) << "cutting " << left_over << " bytes that are not a whole batch from "
               << file.path() << ", at offset " << index.end_offset();
  KELEK_TRY(SaveTail(file, index.size()));
  KELEK_TRY(SyncDirectory(directory));
  KELEK_TRY(file.Truncate(index.size()));
  return file.Sync();
}

}  // namespace

Result<RecoveredLog> RecoverLog(const std::string& directory) {
  KELEK_ASSIGN(std::vector<int64_t> segments, ListSegments(directory));
  KELEK_ASSIGN(std::optional<Checkpoint> checkpoint, UsableCheckpoint(directory));
  if (segments.empty()) segments.push_back(0);
  if (!checkpoint) checkpoint = Checkpoint{.last_segment = SegmentIndex(segments.front())};

  RecoveredLog log = {.checkpoint = LogPosition::EndOf(checkpoint->last_segment),
                      .producers = std::move(checkpoint->producers)};
  bool past_a_hole = false;
  for (const int64_t base_offset : segments) {
    if (base_offset < log.checkpoint.segment) {
      log.trusted_segments.push_back(base_offset);
      continue;
    }
    past_a_hole |=
        !log.scanned_segments.empty() && base_offset != log.scanned_segments.back().end_offset();
    if (past_a_hole) {
      KELEK_TRY(SetAsideSegment(directory, base_offset));
      continue;
    }
    SegmentIndex index = base_offset == log.checkpoint.segment ? checkpoint->last_segment
                                                               : SegmentIndex(base_offset);
    KELEK_TRY(RecoverSegment(directory, index, log.producers));
    log.scanned_segments.push_back(std::move(index));
  }
  return log;
}

Result<SegmentIndex> LoadClosedIndex(const std::string& directory, int64_t base_offset) {
  KELEK_ASSIGN(const File file, File::Open(SegmentPath(directory, base_offset), O_RDONLY));
  KELEK_ASSIGN(const uint64_t size, file.Size());
  KELEK_ASSIGN(std::optional<SegmentIndex> stored, ReadIndex(directory, base_offset));
  if (stored && stored->size() == size) return *std::move(stored);
  if (stored && stored->size() > size) {
    return Fail("{} has {} bytes, and once had {}", file.path(), size, stored->size());
  }

  SegmentIndex index(base_offset);
  KELEK_ASSIGN(const uint64_t left_over, Scan(file, index, nullptr));
  if (left_over > 0) return Fail("{} is damaged at byte {}", file.path(), index.size());
  if (auto saved = WriteFileDurably(IndexPath(directory, base_offset), EncodeIndex(index));
      !saved) {
    LOG(WARNING) << saved.error().message;
  }
  return index;
}

}  // namespace kelek::broker
