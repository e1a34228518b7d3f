#ifndef KELEK_PROTO_KAFKA_TYPES_H_
#define KELEK_PROTO_KAFKA_TYPES_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/file.h"
#include "base/uuid.h"
#include "proto/kafka/error_code.h"

namespace kelek::kafka {

class Reader;
class Writer;

struct Api {
  std::string_view name;
  int16_t key;
  int16_t min_version;
  int16_t max_version;
  int16_t first_flexible_version;

  bool Has(int16_t version) const { return min_version <= version && version <= max_version; }
  // Flexible versions have varint lengths and tagged fields.
  bool IsFlexible(int16_t version) const { return version >= first_flexible_version; }
};

// Marks a string, or an optional one, as the protocol's `bytes`, which have a wider length.
template <typename T>
struct AsBytes {
  T& value;
};
template <typename T>
AsBytes(T&) -> AsBytes<T>;

// Bytes that go from a file to a socket without being read. It keeps the file open.
struct FileRegion {
  std::shared_ptr<const File> file;
  uint64_t position = 0;
  size_t size = 0;

  bool operator==(const FileRegion&) const = default;
};

// Bytes that are made a piece at a time as they are sent, so that they never all take memory.
struct LazyBytes {
  // Gives the next piece, which is never empty. It may wait, so it runs on a pool.
  using Maker = std::move_only_function<Result<std::string>()>;

  std::shared_ptr<Maker> make_piece;
  size_t size = 0;  // Of all the pieces together.

  bool operator==(const LazyBytes&) const = default;
};

// Record batches. Decoding always gives a view, which lives only as long as the frame.
using Records = std::variant<std::string_view, std::string, FileRegion, LazyBytes>;

inline size_t SizeOf(const Records& records) {
  if (const auto* view = std::get_if<std::string_view>(&records)) return view->size();
  if (const auto* copy = std::get_if<std::string>(&records)) return copy->size();
  if (const auto* lazy = std::get_if<LazyBytes>(&records)) return lazy->size;
  return std::get<FileRegion>(records).size;
}

// Encoded bytes, with file regions and lazy bytes to be sent between them.
struct Output {
  struct Splice {
    size_t at;  // It goes before this index of `bytes`.
    // One of these is empty.
    FileRegion region;
    LazyBytes lazy{};
  };

  std::string bytes;
  std::vector<Splice> splices;

  size_t size() const {
    size_t total = bytes.size();
    for (const Splice& splice : splices) total += splice.region.size + splice.lazy.size;
    return total;
  }
};

}  // namespace kelek::kafka

#endif  // KELEK_PROTO_KAFKA_TYPES_H_
