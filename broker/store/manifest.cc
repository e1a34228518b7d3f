#include "broker/store/manifest.h"

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/text.h"

namespace kelek::broker {
namespace {

constexpr std::string_view kHeading = "version 1 generation ";

Result<> DecodeLine(std::string_view line, Homes& homes) {
  const std::vector<std::string_view> words = SplitList(line, ' ');
  const auto malformed = [&] { return Fail("the line {} is malformed", Quoted(line)); };
  if (words.size() < 3) return malformed();
  const std::optional<Uuid> directory = Uuid::Parse(words[0]);
  const std::optional<Uuid> topic = Uuid::Parse(words[1]);
  if (!directory || !topic) return malformed();
  for (const std::string_view word : std::span(words).subspan(2)) {
    const std::optional<int32_t> index = ParseNumber<int32_t>(word);
    if (!index) return malformed();
    homes[{*topic, *index}] = *directory;
  }
  return {};
}

}  // namespace

std::string EncodeManifest(const Manifest& manifest) {
  std::map<std::pair<Uuid, Uuid>, std::string> lines;
  for (const auto& [partition, directory] : manifest.homes) {
    lines[{directory, partition.topic}].append(" ").append(std::to_string(partition.index));
  }
  std::string text = fmt::format("{}{}\n", kHeading, manifest.generation);
  for (const auto& [ids, indexes] : lines) {
    text += fmt::format("{} {}{}\n", ids.first.ToString(), ids.second.ToString(), indexes);
  }
  return text;
}

Result<Manifest> DecodeManifest(std::string_view text) {
  const std::string_view heading = text.substr(0, text.find('\n'));
  const std::optional<int64_t> generation =
      heading.starts_with(kHeading) ? ParseNumber<int64_t>(heading.substr(kHeading.size()))
                                    : std::nullopt;
  if (!generation) return Fail("it starts with {}, which is not format version 1", Quoted(heading));
  Manifest manifest = {.generation = *generation};
  for (const std::string_view line : SplitList(Trim(text.substr(heading.size())), '\n')) {
    KELEK_TRY(DecodeLine(line, manifest.homes));
  }
  return manifest;
}

}  // namespace kelek::broker
