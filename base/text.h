#ifndef KELEK_BASE_TEXT_H_
#define KELEK_BASE_TEXT_H_

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kelek {

// Without the blanks and control characters at either end, as Java's String.trim.
std::string_view Trim(std::string_view text);

// The trimmed items between separators. Blank text has no items.
std::vector<std::string_view> SplitList(std::string_view text, char separator = ',');

std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);

// The whole of `text` as a decimal number with an optional sign, if it fits in T.
template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

bool IsUtf8(std::string_view text);

// With control characters and bytes that are not UTF-8 as \xNN, so that it is safe in a log line,
// a terminal or a protobuf string.
std::string Printable(std::string_view text);

// Users' text for an error message: printable, in quotes, and cut short if long.
std::string Quoted(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> Nearest(std::string_view word,
                                        std::span<const std::string_view> candidates);

}  // namespace kelek

#endif  // KELEK_BASE_TEXT_H_
