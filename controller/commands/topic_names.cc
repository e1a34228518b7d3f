#include "controller/commands/topic_names.h"

#include <optional>

#include "base/text.h"
#include "proto/kafka/topic_name.h"

namespace kelek::controller {
namespace {

// A topic whose name differs from `name` only in '.' and '_' at or after `from`. It follows only
// spellings that some topic's name starts with.
std::optional<std::string> FindLookalike(const Image& image, std::string& name, size_t from) {
  const size_t at = name.find_first_of("._", from);
  if (at == std::string::npos) {
    return image.FindTopic(name) != nullptr ? std::optional(name) : std::nullopt;
  }
  for (const char spelling : {'.', '_'}) {
    name[at] = spelling;
    const std::string_view start = std::string_view(name).substr(0, at + 1);
    const auto next = image.topic_ids.LowerBound(start);
    if (next.done() || !next.key().starts_with(start)) continue;
    if (std::optional<std::string> found = FindLookalike(image, name, at + 1)) return found;
  }
  return std::nullopt;
}

}  // namespace

OrRefusal<> CheckNewTopicName(const Image& image, std::string_view name) {
  if (name == "." || name == ".." || name == "__cluster_metadata") {
    return Refuse(ErrorCode::kInvalidTopicException, "topic name {} is reserved", Quoted(name));
  }
  if (!kafka::IsLegalTopicName(name)) {
    return Refuse(ErrorCode::kInvalidTopicException,
                  "topic name {} is not 1 to {} of a-z, A-Z, 0-9, '.', '_' and '-'", Quoted(name),
                  kafka::kMaxTopicNameBytes);
  }
  if (image.FindTopic(name) != nullptr) {
    return Refuse(ErrorCode::kTopicAlreadyExists, "topic {} already exists", Quoted(name));
  }
  std::string spelling(name);
  if (const std::optional<std::string> other = FindLookalike(image, spelling, 0)) {
    return Refuse(ErrorCode::kInvalidTopicException,
                  "topic {} collides with {}: metrics would not tell '.' from '_'", Quoted(name),
                  Quoted(*other));
  }
  return {};
}

OrRefusal<const metadata::Topic*> LookUpTopic(const Image& image, std::string_view name,
                                              std::string_view id) {
  if (id.empty()) {
    if (const metadata::Topic* topic = image.FindTopic(name)) return topic;
    return Refuse(ErrorCode::kUnknownTopicOrPartition, "there is no topic {}", Quoted(name));
  }
  if (!name.empty()) return Refuse(ErrorCode::kInvalidRequest, "give a name or an id, not both");
  const std::optional<Uuid> parsed = Uuid::Parse(id);
  if (!parsed) return Refuse(ErrorCode::kInvalidRequest, "{} is not a topic id", Quoted(id));
  if (const metadata::Topic* topic = image.FindTopic(*parsed)) return topic;
  return Refuse(ErrorCode::kUnknownTopicId, "there is no topic with id {}", id);
}

const metadata::Topic* FindTopicById(const Image& image, std::string_view id) {
  return image.FindTopic(Uuid::FromBytes(id).value_or(Uuid()));
}

}  // namespace kelek::controller
