#ifndef KELEK_RAFT_CORE_RUN_H_
#define KELEK_RAFT_CORE_RUN_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "raft/membership.h"
#include "raft/types.h"

namespace kelek::raft {

// Names one entry. Of two logs, the one that ends at the greater position is more up to date.
struct LogPosition {
  Term term;
  Index index;

  auto operator<=>(const LogPosition&) const = default;
};

// Appends `item` after its length as a varint.
void Pack(std::string& packed, std::string_view item);
// Takes the first item off `packed`. Nothing at the end, or if the rest is malformed.
std::optional<std::string_view> Unpack(std::string_view& packed);
// Nothing if `packed` is malformed.
std::optional<size_t> CountPacked(std::string_view packed);

// Consecutive entries of one term. A leader cuts a run once, and from then on it is sent, stored,
// committed, applied and dropped whole. Cheap to copy.
struct Run {
  Index first;
  Term term;
  uint32_t count = 0;
  std::shared_ptr<const std::string> commands;   // Packed.
  std::shared_ptr<const Membership> membership;  // If set, the run is one empty command.

  // A single entry of Raft's own.
  static Run Internal(LogPosition position, std::optional<Membership> membership);

  Index last() const { return first + (count - 1); }
  LogPosition end() const { return {term, last()}; }
  // What it counts for against limits in bytes.
  size_t weight() const { return commands->size() + sizeof(Run); }
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_RUN_H_
