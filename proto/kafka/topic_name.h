#ifndef KELEK_PROTO_KAFKA_TOPIC_NAME_H_
#define KELEK_PROTO_KAFKA_TOPIC_NAME_H_

#include <algorithm>
#include <string_view>

namespace kelek::kafka {

inline constexpr size_t kMaxTopicNameBytes = 249;

// A legal name is safe as part of a path.
inline bool IsLegalTopicName(std::string_view name) {
  const auto is_legal = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= kMaxTopicNameBytes && name != "." && name != ".." &&
         std::ranges::all_of(name, is_legal);
}

// Only brokers write to these.
inline bool IsInternalTopic(std::string_view name) {
  return name == "__consumer_offsets" || name == "__transaction_state" ||
         name == "__share_group_state";
}

}  // namespace kelek::kafka

#endif  // KELEK_PROTO_KAFKA_TOPIC_NAME_H_
