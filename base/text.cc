#include "base/text.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>

namespace kelek {
namespace {

struct CodePoint {
  uint32_t value = 0;
  size_t length = 0;
};

std::optional<CodePoint> DecodeFirst(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return CodePoint{.value = lead, .length = 1};
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || text.size() < length) return std::nullopt;
  uint32_t value = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    value = (value << 6) | (byte & 0x3f);
  }
  constexpr uint32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xd800 && value <= 0xdfff;
  if (value < kSmallestOfLength[length] || value > 0x10ffff || surrogate) return std::nullopt;
  return CodePoint{.value = value, .length = length};
}

bool IsControl(uint32_t code_point) {
  return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from_a : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (from_a == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  const auto is_blank = [](char c) { return static_cast<uint8_t>(c) <= ' '; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> SplitList(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  if (Trim(text).empty()) return items;
  while (true) {
    const size_t end = text.find(separator);
    items.push_back(Trim(text.substr(0, end)));
    if (end == std::string_view::npos) return items;
    text.remove_prefix(end + 1);
  }
}

std::string ToLower(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

std::string ToUpper(std::string_view text) {
  return absl::AsciiStrToUpper({text.data(), text.size()});
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const std::optional<CodePoint> first = DecodeFirst(text);
    if (!first) return false;
    text.remove_prefix(first->length);
  }
  return true;
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const std::optional<CodePoint> first = DecodeFirst(text);
    if (first && !IsControl(first->value)) {
      printable += text.substr(0, first->length);
      text.remove_prefix(first->length);
    } else {
      printable += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
      text.remove_prefix(1);
    }
  }
  return printable;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMaxBytes = 300;
  return fmt::format("'{}{}'", Printable(text.substr(0, kMaxBytes)),
                     text.size() > kMaxBytes ? "..." : "");
}

std::optional<std::string_view> Nearest(std::string_view word,
                                        std::span<const std::string_view> candidates) {
  constexpr size_t kMaxWordBytes = 200;
  if (word.size() > kMaxWordBytes) return std::nullopt;
  const std::string lower = ToLower(word);
  std::optional<std::string_view> nearest;
  size_t to_beat = std::max<size_t>(2, word.size() / 3) + 1;
  for (const std::string_view candidate : candidates) {
    if (const size_t distance = EditDistance(lower, ToLower(candidate)); distance < to_beat) {
      to_beat = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace kelek
