#include "raft/core/run.h"

#include <utility>

namespace kelek::raft {
namespace {

constexpr size_t kMoreFollows = 0x80;
constexpr size_t kMaxLengthBytes = 5;

}  // namespace

void Pack(std::string& packed, std::string_view item) {
  size_t length = item.size();
  for (; length >= kMoreFollows; length >>= 7) packed += static_cast<char>(length | kMoreFollows);
  packed += static_cast<char>(length);
  packed += item;
}

std::optional<std::string_view> Unpack(std::string_view& packed) {
  size_t length = 0;
  for (size_t i = 0; i < packed.size() && i < kMaxLengthBytes; ++i) {
    const size_t byte = static_cast<uint8_t>(packed[i]);
    length |= (byte & ~kMoreFollows) << (7 * i);
    if (byte >= kMoreFollows) continue;
    if (length > packed.size() - i - 1) break;
    const std::string_view item = packed.substr(i + 1, length);
    packed.remove_prefix(i + 1 + length);
    return item;
  }
  return std::nullopt;
}

std::optional<size_t> CountPacked(std::string_view packed) {
  size_t count = 0;
  while (Unpack(packed)) ++count;
  if (!packed.empty()) return std::nullopt;
  return count;
}

Run Run::Internal(LogPosition position, std::optional<Membership> membership) {
  std::string commands;
  Pack(commands, "");
  return {
      .first = position.index,
      .term = position.term,
      .count = 1,
      .commands = std::make_shared<std::string>(std::move(commands)),
      .membership = membership ? std::make_shared<Membership>(*std::move(membership)) : nullptr};
}

}  // namespace kelek::raft
