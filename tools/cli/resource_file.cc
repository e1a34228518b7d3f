#include "tools/cli/resource_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <map>
#include <set>
#include <utility>

#include "base/rpc/types.h"
#include "base/text.h"
#include "metadata/authorizer.h"
#include "metadata/config_definitions.h"
#include "metadata/users.h"
#include "proto/kafka/error_code.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"

namespace kelek::cli {
namespace {

using metadata::ConfigType;
using v1::Resource;
using Entry = YamlNode::Entry;
using Type = YamlNode::Type;
using ConfigMap = google::protobuf::Map<std::string, std::string>;

constexpr size_t kMaxRequestBytes = rpc::kMaxMessageBytes - (size_t{64} << 10);

// Which of `names` the word is, in any letter case and with or without dashes and underscores.
template <typename Names>
Result<size_t> Choose(std::string_view word, const Names& names) {
  const std::string squeezed = Squeezed(word);
  for (size_t i = 0; i < names.size(); ++i) {
    if (word == names.begin()[i] || squeezed == Squeezed(names.begin()[i])) return i;
  }
  return Fail("{} is not one of {}", Quoted(word), fmt::join(names, ", "));
}

template <typename T>
Result<T> At(const Entry& entry, Result<T> result) {
  return result ? result : FailAt(entry.line, "{}", result.error().message);
}

// The entries of a map, by the names that it may have.
class Fields {
 public:
  static Result<Fields> Of(const Entry& item, std::initializer_list<std::string_view> names) {
    if (item.value->type != Type::kMap) {
      return FailAt(item.line, "an entry needs keys, such as `{}: ...`", *names.begin());
    }
    Fields fields;
    fields.line_ = item.line;
    for (const Entry& entry : item.value->entries) {
      KELEK_ASSIGN(const size_t index, At(entry, Choose(entry.key, names)));
      if (!fields.entries_.emplace(names.begin()[index], &entry).second) {
        return FailAt(entry.line, "{} is given twice", names.begin()[index]);
      }
    }
    return fields;
  }

  const Entry* Find(std::string_view name) const {
    const auto found = entries_.find(name);
    return found != entries_.end() ? found->second : nullptr;
  }

  // For a key that has two names.
  Result<const Entry*> Either(std::string_view name, std::string_view other) const {
    if (Find(other) == nullptr) return Find(name);
    if (Find(name) == nullptr) return Find(other);
    return FailAt(Find(other)->line, "give {} or {}, not both", name, other);
  }

  Result<const Entry*> Need(std::string_view name, std::string_view other = "") const {
    KELEK_ASSIGN(const Entry* entry, Either(name, other));
    if (entry == nullptr) return FailAt(line_, "the entry lacks `{}`", name);
    return entry;
  }

 private:
  int line_ = 0;
  std::map<std::string_view, const Entry*> entries_;
};

Result<std::string> TextOf(const Entry& entry) {
  if (entry.value->type == Type::kText) return entry.value->text;
  const std::string what = entry.key.empty() ? "an item" : Quoted(entry.key);
  if (entry.value->type == Type::kNull) return FailAt(entry.line, "{} has no value", what);
  return FailAt(entry.line, "{} takes one value", what);
}

// Text as it is, or a list's items with commas between.
Result<std::string> JoinedTextOf(const Entry& entry) {
  if (entry.value->type != Type::kList) return TextOf(entry);
  std::vector<std::string> items;
  for (const Entry& item : entry.value->entries) {
    KELEK_ASSIGN(items.emplace_back(), TextOf(item));
  }
  return fmt::to_string(fmt::join(items, ","));
}

// Writes 1_000 and 1e3 as 1000. Anything else stays as it is, and so does 1.000, which may be a
// thousand.
std::string PlainNumber(std::string_view text) {
  std::string digits(Trim(text));
  std::erase(digits, '_');
  if (ParseNumber<int64_t>(digits)) return digits;
  const std::optional<double> number = ParseNumber<double>(digits);
  const bool is_exact = number && std::abs(*number) <= 0x1p53 && *number == std::floor(*number);
  if (!is_exact || digits.ends_with(".000")) return std::string(text);
  return std::to_string(static_cast<int64_t>(*number));
}

std::string PlainBoolean(std::string_view text) {
  const std::string word = ToLower(Trim(text));
  if (word == "yes" || word == "on") return "true";
  return word == "no" || word == "off" ? "false" : std::string(text);
}

Result<int32_t> CountOf(const Entry& entry, int32_t least) {
  KELEK_ASSIGN(const std::string text, TextOf(entry));
  const std::optional<int32_t> count = ParseNumber<int32_t>(PlainNumber(text));
  if (count && *count >= least) return *count;
  return FailAt(entry.line, "{}: {} is not a whole number from {} to {}", entry.key, Quoted(text),
                least, INT32_MAX);
}

Result<> ReadConfigs(const Fields& fields,
                     const metadata::ConfigDefinition* (*find)(std::string_view),
                     ConfigMap& configs) {
  KELEK_ASSIGN(const Entry* all, fields.Either("configs", "config"));
  if (all == nullptr || all->value->type == Type::kNull) return {};
  if (all->value->type != Type::kMap) {
    return FailAt(all->line, "configs takes lines such as `retention.ms: 60000`");
  }
  for (const Entry& entry : all->value->entries) {
    const metadata::ConfigDefinition* definition = find(entry.key);
    const ConfigType type = definition != nullptr ? definition->rule.type : ConfigType::kList;
    KELEK_ASSIGN(std::string value,
                 type == ConfigType::kList ? JoinedTextOf(entry) : TextOf(entry));
    if (type == ConfigType::kBoolean) value = PlainBoolean(value);
    if (type == ConfigType::kInt || type == ConfigType::kShort || type == ConfigType::kLong) {
      value = PlainNumber(value);
    }
    configs[std::string(entry.key)] = std::move(value);
  }
  return {};
}

Result<std::vector<Resource>> ReadBroker(const Entry& item) {
  KELEK_ASSIGN(const Fields fields, Fields::Of(item, {"id", "configs", "config"}));
  KELEK_ASSIGN(const Entry* id, fields.Need("id"));
  int32_t number = metadata::kEveryBroker;
  if (ToLower(id->value->text) != "default") {
    KELEK_ASSIGN(number, CountOf(*id, 0));
  }
  Resource resource;
  resource.mutable_broker()->set_broker_id(number);
  KELEK_TRY(ReadConfigs(fields, metadata::FindBrokerConfig,
                        *resource.mutable_broker()->mutable_configs()));
  return std::vector{std::move(resource)};
}

Result<std::vector<Resource>> ReadTopic(const Entry& item) {
  KELEK_ASSIGN(const Fields fields,
               Fields::Of(item, {"name", "partitions", "replication_factor", "configs", "config"}));
  Resource resource;
  Resource::Topic& topic = *resource.mutable_topic();
  KELEK_ASSIGN(const Entry* name, fields.Need("name"));
  KELEK_ASSIGN(*topic.mutable_name(), TextOf(*name));
  if (const Entry* entry = fields.Find("partitions")) {
    KELEK_ASSIGN(const int32_t count, CountOf(*entry, 1));
    topic.set_partitions(count);
  }
  if (const Entry* entry = fields.Find("replication_factor")) {
    KELEK_ASSIGN(const int32_t count, CountOf(*entry, 1));
    topic.set_replication_factor(count);
  }
  KELEK_TRY(ReadConfigs(fields, metadata::FindTopicConfig, *topic.mutable_configs()));
  return std::vector{std::move(resource)};
}

Result<std::string> QuotaNameOf(const Entry& entry, bool is_user) {
  KELEK_ASSIGN(std::string name, TextOf(entry));
  if (name.empty()) return FailAt(entry.line, "{} is empty; the default is \"*\"", entry.key);
  if (is_user) name = UserName(name);
  return name.substr(IsStar(name) ? 1 : 0);
}

Result<double> QuotaValueOf(std::string_view key, const Entry& entry) {
  KELEK_ASSIGN(const std::string text, TextOf(entry));
  const std::string plain = PlainNumber(text);
  if (plain.ends_with(".000")) return FailAt(entry.line, "{}: {} is ambiguous", key, Quoted(text));
  if (const std::optional<double> number = ParseNumber<double>(plain)) return *number;
  if (!key.ends_with("byte_rate")) {
    return FailAt(entry.line, "{}: {} is not a number", key, Quoted(text));
  }
  const Outcome<int64_t> bytes = ParseBytes(key, text);
  if (!bytes) return FailAt(entry.line, "{}", bytes.error().message);
  return static_cast<double>(*bytes);
}

Result<std::vector<Resource>> ReadQuota(const Entry& item) {
  using metadata::kConnectionCreationRate, metadata::kConsumerByteRate,
      metadata::kControllerMutationRate, metadata::kProducerByteRate, metadata::kRequestPercentage;
  KELEK_ASSIGN(
      const Fields fields,
      Fields::Of(item, {"user", "client_id", "ip", kProducerByteRate, kConsumerByteRate,
                        kRequestPercentage, kControllerMutationRate, kConnectionCreationRate}));
  Resource resource;
  v1::QuotaEntity& entity = *resource.mutable_quota()->mutable_entity();
  if (const Entry* user = fields.Find("user")) {
    KELEK_ASSIGN(*entity.mutable_user(), QuotaNameOf(*user, true));
  }
  if (const Entry* client_id = fields.Find("client_id")) {
    KELEK_ASSIGN(*entity.mutable_client_id(), QuotaNameOf(*client_id, false));
  }
  if (const Entry* ip = fields.Find("ip")) {
    KELEK_ASSIGN(*entity.mutable_ip(), QuotaNameOf(*ip, false));
  }
  auto& values = *resource.mutable_quota()->mutable_values();
  for (const std::string_view key : {kProducerByteRate, kConsumerByteRate, kRequestPercentage,
                                     kControllerMutationRate, kConnectionCreationRate}) {
    if (fields.Find(key) == nullptr) continue;
    KELEK_ASSIGN(values[std::string(key)], QuotaValueOf(key, *fields.Find(key)));
  }
  if (values.empty()) return FailAt(item.line, "the entry sets no quota");
  return std::vector{std::move(resource)};
}

// Those before `first` are only for filters.
template <typename Enum>
Result<Enum> EnumOf(const Entry& entry, std::string_view word, Enum first) {
  std::vector<std::string> names;
  for (int number = first; number < google::protobuf::GetEnumDescriptor<Enum>()->value_count();
       ++number) {
    names.push_back(Spelled(static_cast<Enum>(number)));
  }
  KELEK_ASSIGN(const size_t index, At(entry, Choose(word, names)));
  return static_cast<Enum>(first + index);
}

template <typename Enum>
Result<Enum> EnumOf(const Entry* entry, Enum first, Enum otherwise) {
  if (entry == nullptr) return otherwise;
  KELEK_ASSIGN(const std::string word, TextOf(*entry));
  return EnumOf(*entry, Trim(word), first);
}

// All of an ACL but its operation.
Result<v1::Acl> ReadRule(const Fields& fields) {
  v1::Acl acl;
  KELEK_ASSIGN(const Entry* principal, fields.Need("principal"));
  KELEK_ASSIGN(*acl.mutable_principal(), TextOf(*principal));
  KELEK_ASSIGN(const Entry* type_entry, fields.Need("resource_type"));
  KELEK_ASSIGN(const auto type, EnumOf(type_entry, v1::RESOURCE_TYPE_TOPIC, {}));
  acl.set_resource_type(type);
  acl.set_resource_name(std::string(metadata::kClusterName));
  if (type != v1::RESOURCE_TYPE_CLUSTER || fields.Find("resource_name") != nullptr) {
    KELEK_ASSIGN(const Entry* name, fields.Need("resource_name"));
    KELEK_ASSIGN(*acl.mutable_resource_name(), TextOf(*name));
  }
  KELEK_ASSIGN(const auto pattern, EnumOf(fields.Find("pattern_type"), v1::PATTERN_TYPE_LITERAL,
                                          v1::PATTERN_TYPE_LITERAL));
  acl.set_pattern_type(pattern);
  KELEK_ASSIGN(const auto permission,
               EnumOf(fields.Find("permission"), v1::PERMISSION_DENY, v1::PERMISSION_ALLOW));
  acl.set_permission(permission);
  acl.set_host("*");
  if (const Entry* host = fields.Find("host")) {
    KELEK_ASSIGN(*acl.mutable_host(), TextOf(*host));
  }
  return acl;
}

Result<std::vector<Resource>> ReadAcls(const Entry& item) {
  KELEK_ASSIGN(const Fields fields,
               Fields::Of(item, {"principal", "resource_type", "resource_name", "pattern_type",
                                 "operations", "operation", "permission", "host"}));
  KELEK_ASSIGN(v1::Acl acl, ReadRule(fields));
  KELEK_ASSIGN(const Entry* operations, fields.Need("operations", "operation"));
  KELEK_ASSIGN(const std::string words, JoinedTextOf(*operations));
  const std::vector<std::string_view> listed = SplitList(words);
  if (listed.empty()) return FailAt(operations->line, "the entry has no operations");
  std::set<v1::Operation> chosen;
  for (const std::string_view word : std::set(listed.begin(), listed.end())) {
    KELEK_ASSIGN(const auto operation, EnumOf(*operations, word, v1::OPERATION_ALL));
    chosen.insert(operation);
  }
  std::vector<Resource> resources;
  for (const v1::Operation operation : chosen) {
    acl.set_operation(operation);
    *resources.emplace_back().mutable_acl() = acl;
  }
  return resources;
}

Result<> ReadSection(const Entry& section, ResourceFile& file, size_t& bytes) {
  constexpr std::array kReaders = {ReadBroker, ReadTopic, ReadQuota, ReadAcls};
  KELEK_ASSIGN(const Resource::Kind kind, At(section, KindOfSection(section.key)));
  // As a file that was cut short would be.
  if (section.value->type == Type::kNull && file.request.prune()) {
    return FailAt(section.line, "{0} has no value; to prune them all, write `{0}: []`",
                  section.key);
  }
  if (section.value->type != Type::kNull && section.value->type != Type::kList) {
    return FailAt(section.line, "{} takes a list, with `- ` before each entry", section.key);
  }
  if (std::ranges::count(file.request.kinds(), int{kind}) == 0) file.request.add_kinds(kind);
  for (const Entry& item : section.value->entries) {
    KELEK_ASSIGN(std::vector<Resource> resources, kReaders[kind - 1](item));
    for (Resource& resource : resources) {
      if ((bytes += resource.ByteSizeLong() + sizeof(int32_t)) > kMaxRequestBytes) {
        return FailAt(item.line, "the resources up to here take over {} MiB; split the file",
                      rpc::kMaxMessageBytes >> 20);
      }
      *file.request.add_resources() = std::move(resource);
      file.origins.push_back(item.value);
    }
  }
  return {};
}

}  // namespace

std::optional<int> ResourceFile::LineOf(const v1::MakePlanResponse::Problem& problem) const {
  if (problem.resource() < 0 || problem.resource() >= std::ssize(origins)) return std::nullopt;
  const YamlNode& origin = *origins[problem.resource()];
  const auto code = static_cast<kafka::ErrorCode>(problem.error_code());
  const std::string& message = problem.error_message();
  // A message about a value starts with its key, or quotes it.
  const auto blames = [&](const Entry& entry) {
    return message.contains(fmt::format(": {}: ", entry.key)) ||
           message.contains(fmt::format(": {} ", entry.key)) ||
           message.contains(fmt::format(": {} ", Quoted(entry.key)));
  };
  for (const Entry& entry : origin.entries) {
    const std::string key = Squeezed(entry.key);
    if ((code == kafka::ErrorCode::kInvalidPartitions && key == "partitions") ||
        (code == kafka::ErrorCode::kInvalidReplicationFactor && key == "replicationfactor") ||
        (code == kafka::ErrorCode::kInvalidTopicException && key == "name") ||
        (key == "principal" && message.contains("it has the principal")) || blames(entry)) {
      return entry.line;
    }
    if (entry.value->type != Type::kMap) continue;
    const auto config = std::ranges::find_if(entry.value->entries, blames);
    if (config != entry.value->entries.end()) return config->line;
  }
  return origin.line;
}

Result<ResourceFile> ParseResourceFile(std::string_view bytes, bool prune) {
  ResourceFile file;
  file.request.set_prune(prune);
  KELEK_ASSIGN(file.yaml, ParseYaml(bytes));
  size_t request_bytes = 0;
  for (const YamlNode* document : file.yaml.documents) {
    if (document->type != Type::kMap && document->type != Type::kNull) {
      return FailAt(document->line, "the file must start with a key, such as `topics:`");
    }
    for (const Entry& entry : document->entries) {
      if (entry.key.starts_with("x-")) continue;
      if (Squeezed(entry.key) != Squeezed(kPrefixKey)) {
        KELEK_TRY(ReadSection(entry, file, request_bytes));
      } else if (file.request.prefix().empty()) {
        KELEK_ASSIGN(*file.request.mutable_prefix(), TextOf(entry));
        if (file.request.prefix().empty()) return FailAt(entry.line, "{} is empty", kPrefixKey);
      } else {
        return FailAt(entry.line, "{} is given twice", kPrefixKey);
      }
    }
  }
  if (!file.request.kinds().empty()) return file;
  return FailAt(1, "the file has none of {}", fmt::join(kSections, ", "));
}

Result<Resource::Kind> KindOfSection(std::string_view name) {
  KELEK_ASSIGN(const size_t index, Choose(name, kSections));
  return static_cast<Resource::Kind>(index + 1);
}

}  // namespace kelek::cli
