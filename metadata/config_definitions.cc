#include "metadata/config_definitions.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"

namespace kelek::metadata {
namespace {

constexpr int64_t kIntMax = std::numeric_limits<int32_t>::max();
constexpr int64_t kMinuteMs = 60'000;
constexpr int64_t kHourMs = 60 * kMinuteMs;
constexpr std::string_view kUnlimited = "9223372036854775807";
constexpr size_t kMaxValueBytes = size_t{256} << 10;

Result<> CheckGzipLevel(std::string_view value) {
  if (value == "0") return Fail("must be from 1 to 9, or -1");
  return {};
}

Result<> CheckReplicaList(std::string_view value) {
  if (value == "*") return {};
  for (const std::string_view item : SplitList(value)) {
    const std::vector<std::string_view> ids = SplitList(item, ':');
    if (ids.size() != 2 || !ParseNumber<uint32_t>(ids[0]) || !ParseNumber<uint32_t>(ids[1])) {
      return Fail("{} is not PARTITION:BROKER", Quoted(item));
    }
  }
  return {};
}

Result<> CheckNoTiering(std::string_view value) {
  if (value == "true") return Fail("tiered storage is not supported");
  return {};
}

constexpr ValueRule Int(int64_t min, int64_t max = kIntMax) {
  return {.type = ConfigType::kInt, .min = min, .max = max};
}
constexpr ValueRule Long(int64_t min) { return {.type = ConfigType::kLong, .min = min}; }
constexpr ValueRule OneOf(std::string_view choices) { return {.choices = choices}; }
constexpr ValueRule kBoolean = {.type = ConfigType::kBoolean};
constexpr ValueRule kGzipLevel = {
    .type = ConfigType::kInt, .min = -1, .max = 9, .check = CheckGzipLevel};
constexpr ValueRule kReplicaList = {.type = ConfigType::kList, .check = CheckReplicaList};

// clang-format off
constexpr TopicConfigDefinition kDefinitions[] = {
  {"cleanup.policy", {.type = ConfigType::kList, .choices = "compact,delete"}, "delete",
   {{{"log.cleanup.policy"}}}},
  {"compression.gzip.level", kGzipLevel, "-1", {{{"compression.gzip.level"}}}},
  {"compression.lz4.level", Int(1, 17), "9", {{{"compression.lz4.level"}}}},
  {"compression.type", OneOf("producer,uncompressed,gzip,snappy,lz4,zstd"), "producer",
   {{{"compression.type"}}}},
  {"compression.zstd.level", Int(-131072, 22), "3", {{{"compression.zstd.level"}}}},
  {"delete.retention.ms", Long(0), "86400000", {{{"log.cleaner.delete.retention.ms"}}}},
  {"file.delete.delay.ms", Long(0), "60000", {{{"log.segment.delete.delay.ms"}}}},
  {"flush.messages", Long(1), kUnlimited, {{{"log.flush.interval.messages"}}}},
  {"flush.ms", Long(0), kUnlimited,
   {{{"log.flush.interval.ms"}, {"log.flush.scheduler.interval.ms"}}}},
  {"follower.replication.throttled.replicas", kReplicaList, "", {}},
  {"index.interval.bytes", Int(0), "4096", {{{"log.index.interval.bytes"}}}},
  {"leader.replication.throttled.replicas", kReplicaList, "", {}},
  {"local.retention.bytes", Long(-2), "-2", {{{"log.local.retention.bytes"}}}},
  {"local.retention.ms", Long(-2), "-2", {{{"log.local.retention.ms"}}}},
  {"max.compaction.lag.ms", Long(1), kUnlimited, {{{"log.cleaner.max.compaction.lag.ms"}}}},
  {"max.message.bytes", Int(0), "1048588", {{{"message.max.bytes"}}}},
  {"message.timestamp.after.max.ms", Long(0), "3600000",
   {{{"log.message.timestamp.after.max.ms"}}}},
  {"message.timestamp.before.max.ms", Long(0), kUnlimited,
   {{{"log.message.timestamp.before.max.ms"}}}},
  {"message.timestamp.type", OneOf("CreateTime,LogAppendTime"), "CreateTime",
   {{{"log.message.timestamp.type"}}}},
  {"min.cleanable.dirty.ratio", {.type = ConfigType::kDouble, .min = 0, .max = 1}, "0.5",
   {{{"log.cleaner.min.cleanable.ratio"}}}},
  {"min.compaction.lag.ms", Long(0), "0", {{{"log.cleaner.min.compaction.lag.ms"}}}},
  {"min.insync.replicas", Int(1), "1", {{{"min.insync.replicas"}}}},
  {"preallocate", kBoolean, "false", {{{"log.preallocate"}}}},
  {"remote.storage.enable", {.type = ConfigType::kBoolean, .check = CheckNoTiering}, "false", {}},
  {"retention.bytes", {.type = ConfigType::kLong}, "-1", {{{"log.retention.bytes"}}}},
  {"retention.ms", Long(-1), "604800000",
   {{{"log.retention.ms"}, {"log.retention.minutes", kMinuteMs}, {"log.retention.hours", kHourMs}}}},
  {"segment.bytes", Int(1 << 20), "1073741824", {{{"log.segment.bytes"}}}},
  {"segment.index.bytes", Int(4), "10485760", {{{"log.index.size.max.bytes"}}}},
  {"segment.jitter.ms", Long(0), "0",
   {{{"log.roll.jitter.ms"}, {"log.roll.jitter.hours", kHourMs}}}},
  {"segment.ms", Long(1), "604800000", {{{"log.roll.ms"}, {"log.roll.hours", kHourMs}}}},
  {"unclean.leader.election.enable", kBoolean, "false", {{{"unclean.leader.election.enable"}}}},
};
// clang-format on

static_assert(std::ranges::is_sorted(kDefinitions, {}, &TopicConfigDefinition::name));

Result<std::string> Choose(std::string_view choices, std::string_view value) {
  if (choices.empty()) return std::string(value);
  const std::vector<std::string_view> legal = SplitList(choices);
  for (const std::string_view choice : legal) {
    if (ToLower(choice) == ToLower(value)) return std::string(choice);
  }
  return Fail("{} is not one of {}", Quoted(value), fmt::join(legal, ", "));
}

template <typename Number>
Result<std::string> CanonicalNumber(const ValueRule& rule, std::string_view value) {
  const std::optional<Number> number = ParseNumber<Number>(value);
  if (!number) {
    return Fail("{} is not a {}", Quoted(value),
                std::is_integral_v<Number> ? "whole number" : "number");
  }
  if (*number >= static_cast<Number>(rule.min) && *number <= static_cast<Number>(rule.max)) {
    return fmt::to_string(*number);
  }
  if (rule.max == std::numeric_limits<int64_t>::max()) {
    return Fail("{} must be at least {}", value, rule.min);
  }
  return Fail("{} must be from {} to {}", value, rule.min, rule.max);
}

Result<std::string> CanonicalList(const ValueRule& rule, std::string_view value) {
  std::vector<std::string> items;
  for (const std::string_view item : SplitList(value)) {
    if (item.empty()) return Fail("{} has an empty item", Quoted(value));
    KELEK_ASSIGN(std::string chosen, Choose(rule.choices, item));
    items.push_back(std::move(chosen));
  }
  return fmt::to_string(fmt::join(items, ","));
}

Result<std::string> CanonicalOfType(const ValueRule& rule, std::string_view value) {
  switch (rule.type) {
    case ConfigType::kBoolean:
      return Choose("true,false", value);
    case ConfigType::kInt:
    case ConfigType::kLong:
      return CanonicalNumber<int64_t>(rule, value);
    case ConfigType::kDouble:
      return CanonicalNumber<double>(rule, value);
    case ConfigType::kString:
      return Choose(rule.choices, value);
    case ConfigType::kList:
      return CanonicalList(rule, value);
  }
  std::unreachable();
}

}  // namespace

std::span<const TopicConfigDefinition> TopicConfigDefinitions() { return kDefinitions; }

const TopicConfigDefinition* FindTopicConfig(std::string_view name) {
  const auto* found =
      std::ranges::lower_bound(kDefinitions, name, {}, &TopicConfigDefinition::name);
  return found != std::end(kDefinitions) && found->name == name ? found : nullptr;
}

const TopicConfigDefinition* FindByBrokerKey(std::string_view name) {
  for (const TopicConfigDefinition& definition : kDefinitions) {
    if (!name.empty() && std::ranges::count(definition.synonyms, name, &Synonym::name) > 0) {
      return &definition;
    }
  }
  return nullptr;
}

std::string_view Name(ConfigType type) {
  constexpr std::string_view kNames[] = {"boolean", "int", "long", "double", "string", "list"};
  return kNames[std::to_underlying(type)];
}

Result<std::string> Canonical(const ValueRule& rule, std::string_view value) {
  if (value.size() > kMaxValueBytes) return Fail("is longer than {} bytes", kMaxValueBytes);
  KELEK_ASSIGN(std::string canonical, CanonicalOfType(rule, Trim(value)));
  if (rule.check != nullptr) KELEK_TRY(rule.check(canonical));
  return canonical;
}

}  // namespace kelek::metadata
