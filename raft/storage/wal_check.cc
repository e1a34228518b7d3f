#include "raft/storage/wal_check.h"

#include <fcntl.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "base/crc32c.h"
#include "base/file.h"

namespace kelek::raft {
namespace {

// A log is blocks of records that never cross a block's end. A record is a masked CRC32C of its
// type and payload (4 bytes), the payload's length (2), the type (1) and the payload.
constexpr size_t kBlockBytes = size_t{32} << 10;
constexpr size_t kHeaderBytes = 7;
constexpr size_t kTypeOffset = 6;
constexpr char kLastRecordType = 4;

// The size of the record that `bytes` starts with, if it is whole.
std::optional<size_t> WholeRecord(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes || bytes[kTypeOffset] < 1 ||
      bytes[kTypeOffset] > kLastRecordType) {
    return std::nullopt;
  }
  uint32_t masked = 0;
  uint16_t length = 0;
  std::memcpy(&masked, bytes.data(), sizeof(masked));
  std::memcpy(&length, bytes.data() + sizeof(masked), sizeof(length));
  if (kHeaderBytes + length > bytes.size()) return std::nullopt;
  const uint32_t crc = Crc32c(bytes.substr(kTypeOffset, length + 1));
  if (std::rotr(crc, 15) + 0xa282ead8U != masked) return std::nullopt;
  return kHeaderBytes + length;
}

// Only the start of a later write counts: the pieces of a torn one may reach the disk in any order.
bool StartsWrite(std::string_view bytes) {
  constexpr char kFirstPieceType = 2;
  return bytes[kTypeOffset] <= kFirstPieceType;
}

Result<> CheckLog(const std::string& path) {
  KELEK_ASSIGN(const File file, File::Open(path, O_RDONLY));
  std::vector<char> buffer(kBlockBytes);
  std::optional<uint64_t> damage;
  for (uint64_t start = 0;; start += kBlockBytes) {
    KELEK_ASSIGN(const size_t size, file.ReadAt(start, buffer));
    if (size == 0) return {};
    for (std::string_view rest(buffer.data(), size); rest.size() >= kHeaderBytes;) {
      const std::optional<size_t> record = WholeRecord(rest);
      if (record && damage && StartsWrite(rest)) {
        return Fail("{} is damaged at byte {}: empty the node's directory and replace the voter",
                    path, *damage);
      }
      if (!record && !damage) damage = start + size - rest.size();
      rest.remove_prefix(record.value_or(1));
    }
  }
}

}  // namespace

Result<> CheckWriteAheadLogs(const std::string& path) {
  KELEK_ASSIGN(const std::vector<std::string> names, ListDirectory(path));
  bool found = false;
  for (const std::string& name : names) {
    if (!name.ends_with(".log")) continue;
    found = true;
    KELEK_TRY(CheckLog(fmt::format("{}/{}", path, name)));
  }
  if (found) return {};
  return Fail("{} has lost its *.log file: empty the node's directory and replace the voter", path);
}

}  // namespace kelek::raft
