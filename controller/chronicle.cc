#include "controller/chronicle.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "metadata/config_definitions.h"
#include "metadata/packing.h"
#include "metadata/records.h"

namespace kelek::controller {
namespace {

using metadata::BrokerId;
using metadata::Image;
using metadata::Topic;
using Item = v1::HistoryItem;
using Items = google::protobuf::RepeatedPtrField<Item>;
using Value = std::optional<std::string>;

constexpr const char* kInTrash = "in the trash";

std::string Shape(int32_t partitions, size_t replicas) {
  return fmt::format("{} partition{}, replication factor {}", partitions,
                     partitions == 1 ? "" : "s", replicas);
}

std::string Shape(const Topic& topic) {
  const metadata::Partition first = topic.partitions[0];
  return Shape(topic.partitions.size(), first.replicas.size() - first.removing.size());
}

// The replicas that it has, or is moving to.
std::string Target(const metadata::Partition& partition) {
  std::vector<BrokerId> target(partition.replicas.begin(), partition.replicas.end());
  std::erase_if(target, [&](BrokerId id) { return metadata::Contains(partition.removing, id); });
  return fmt::to_string(fmt::join(target, ","));
}

std::string Leader(const metadata::Partition& partition) {
  return partition.leader == metadata::kNoLeader ? "none" : std::to_string(partition.leader);
}

Value StateOf(const metadata::Broker* broker) {
  if (broker == nullptr) return std::nullopt;
  return fmt::format("{}, epoch {}", broker->fenced ? "fenced" : "live", broker->epoch);
}

Value StateOf(const metadata::Token* token) {
  if (token == nullptr) return std::nullopt;
  return fmt::format("owner {}, expires {} ms after its issue", token->owner,
                     token->expiry_time_ms - token->issue_time_ms);
}

bool MayBeSecret(const Item& item) {
  const metadata::ConfigDefinition* definition = item.kind() == Item::TOPIC_CONFIG
                                                     ? metadata::FindTopicConfig(item.key())
                                                     : metadata::FindBrokerConfig(item.key());
  return definition == nullptr || definition->rule.type == metadata::ConfigType::kPassword;
}

// Sets each record of a change against the image from before the change.
class Comparison {
 public:
  Comparison(const Image& image, const v1::Change& change, Items& items)
      : image_(image), change_(change), items_(items) {}

  void Compare(const v1::Record& record) {
    switch (record.fact_case()) {
      case v1::Record::kCluster:
        return OnCluster(record.cluster());
      case v1::Record::kBroker: {
        const metadata::Broker broker = metadata::FromProto(record.broker());
        return OnBroker(broker.id, &broker);
      }
      case v1::Record::kRemoveBroker:
        return OnBroker(record.remove_broker(), nullptr);
      case v1::Record::kBrokerConfigs:
        return OnBrokerConfigs(record.broker_configs());
      case v1::Record::kTopic:
        return OnTopic(record.topic());
      case v1::Record::kPartitions:
        return OnPartitions(record.partitions());
      case v1::Record::kDeletedTopic:
        return OnDeletion(IdOf(record.deleted_topic().id()), std::nullopt);
      case v1::Record::kTrashedTopic:
        return OnDeletion(IdOf(record.trashed_topic().topic().id()), kInTrash);
      case v1::Record::kUndeletedTopic:
        return OnUndeletion(record.undeleted_topic());
      case v1::Record::kAcl:
        return OnAcl(record.acl(), /*exists=*/true);
      case v1::Record::kRemoveAcl:
        return OnAcl(record.remove_acl(), /*exists=*/false);
      case v1::Record::kToken: {
        const metadata::Token token = metadata::FromProto(record.token());
        return OnToken(token.id, &token);
      }
      case v1::Record::kRemoveToken:
        return OnToken(record.remove_token(), nullptr);
      case v1::Record::kScramCredential:
        return OnCredential(record.scram_credential(), /*exists=*/true);
      case v1::Record::kRemoveScramCredential:
        return OnCredential(record.remove_scram_credential(), /*exists=*/false);
      case v1::Record::kQuotas:
        return OnQuotas(record.quotas());
      case v1::Record::kMigration:
        return OnMigration(record.migration());
      default:
        return;
    }
  }

 private:
  static Uuid IdOf(std::string_view bytes) { return Uuid::FromBytes(bytes).value_or(Uuid()); }

  // Null if nothing is different.
  Item* Add(Item::Kind kind, std::string name, std::string key, Value before, Value after) {
    if (before == after) return nullptr;
    Item* item = items_.Add();
    item->set_kind(kind);
    item->set_name(std::move(name));
    item->set_key(std::move(key));
    if (before) item->set_before(*std::move(before));
    if (after) item->set_after(*std::move(after));
    return item;
  }

  // Adds an item for each key that differs, and has `complete` finish it.
  template <typename Values>
  void AddEach(Item::Kind kind, const std::string& name, const Values& before, const auto& now,
               const auto& complete) {
    const Values after(now.begin(), now.end());
    const auto add = [&](const std::string& key, Value from, Value to) {
      if (Item* item = Add(kind, name, key, std::move(from), std::move(to))) complete(*item);
    };
    for (const auto& [key, value] : before) {
      if (!after.contains(key)) add(key, fmt::to_string(value), std::nullopt);
    }
    for (const auto& [key, value] : after) {
      const auto old = before.find(key);
      if (old != before.end() && old->second == value) continue;
      add(key, old != before.end() ? Value(fmt::to_string(old->second)) : std::nullopt,
          fmt::to_string(value));
    }
  }

  void AddConfigs(Item::Kind kind, const std::string& name, Uuid topic_id,
                  const metadata::Configs& before, const auto& after) {
    AddEach(kind, name, before, after, [&](Item& item) {
      if (kind == Item::TOPIC_CONFIG) item.set_topic_id(topic_id.ToBytes());
      if (!MayBeSecret(item)) return;
      if (item.has_before()) item.set_before("(hidden)");
      if (item.has_after()) item.set_after("(hidden)");
    });
  }

  void OnCluster(const v1::ClusterRecord& record) {
    const bool is_new = image_.cluster_id.empty();
    Add(Item::CLUSTER, "", "id", is_new ? Value() : image_.cluster_id, record.cluster_id());
    Add(Item::CLUSTER, "", std::string(metadata::kMetadataVersionFeature),
        is_new ? Value() : std::to_string(image_.metadata_version),
        std::to_string(record.metadata_version()));
  }

  void OnMigration(const v1::Migration& record) {
    const auto phase = [](auto number) {
      return ToLower(v1::Migration::Phase_Name(static_cast<v1::Migration::Phase>(number)));
    };
    const auto copy = [](const auto& servers, int64_t bytes_per_second) -> Value {
      if (servers.empty()) return std::nullopt;
      return fmt::format(
          "from {}{}", fmt::join(servers, ","),
          bytes_per_second > 0 ? fmt::format(" at {} bytes/s", bytes_per_second) : "");
    };
    const metadata::Migration& old = *image_.migration;
    Add(Item::CLUSTER, "", "migration", phase(old.phase), phase(record.phase()));
    Add(Item::CLUSTER, "", "copy", copy(old.copy.bootstrap_servers, old.copy.bytes_per_second),
        copy(record.copy().bootstrap_servers(), record.copy().bytes_per_second()));
  }

  void OnBroker(BrokerId id, const metadata::Broker* broker) {
    Add(Item::BROKER, std::to_string(id), "", StateOf(image_.FindBroker(id)), StateOf(broker));
  }

  void OnBrokerConfigs(const v1::BrokerConfigsRecord& record) {
    const BrokerId id = record.broker_id();
    AddConfigs(Item::BROKER_CONFIG, id == metadata::kEveryBroker ? "default" : std::to_string(id),
               Uuid(), ConfigsOf(image_, id), record.configs());
  }

  void OnTopic(const v1::TopicRecord& record) {
    const Uuid id = IdOf(record.id());
    const Topic* old = image_.FindTopic(id);
    if (old == nullptr) growing_[id] = Add(Item::TOPIC, record.name(), "", std::nullopt, "");
    if (old == nullptr && record.configs().empty()) return;
    const metadata::Configs none;
    AddConfigs(Item::TOPIC_CONFIG, record.name(), id, old != nullptr ? ConfigsOf(*old) : none,
               record.configs());
  }

  void OnPartitions(const v1::PartitionsRecord& record) {
    if (record.indexes().empty()) return;
    const Uuid id = IdOf(record.topic_id());
    const Topic* old = image_.FindTopic(id);
    const int last = record.indexes_size() - 1;
    const int32_t size = record.indexes(last) + 1;
    if (old != nullptr && size > old->partitions.size() && !growing_.contains(id)) {
      growing_[id] = Add(Item::TOPIC, old->name, "", Shape(*old), "");
    }
    if (const auto growing = growing_.find(id); growing != growing_.end()) {
      growing->second->set_after(Shape(size, record.replica_counts(last)));
    }

    // The controller's own elections have the same action, and no principal.
    const bool elects = change_.action() == "ElectLeaders" && !change_.principal().empty();
    if (old == nullptr || (!elects && change_.action() != "AlterReassignments")) return;
    const auto spell = elects ? Leader : Target;
    for (const auto& now : metadata::Unpack(record).value_or(std::vector<metadata::Partition>())) {
      Add(elects ? Item::LEADER : Item::REPLICAS, old->name, std::to_string(now.index),
          spell(old->partitions[now.index]), spell(now));
    }
  }

  void OnDeletion(Uuid id, Value after) {
    const Topic* live = image_.FindTopic(id);
    const Topic* topic = live != nullptr ? live : image_.FindTrashed(id);
    if (topic == nullptr) return;
    const bool is_erased = !after;
    Add(Item::TOPIC, topic->name, "", live != nullptr ? Shape(*topic) : kInTrash, std::move(after));
    if (is_erased)
      AddConfigs(Item::TOPIC_CONFIG, topic->name, id, ConfigsOf(*topic), metadata::Configs());
  }

  void OnUndeletion(const v1::UndeletedTopicRecord& record) {
    const Topic* topic = image_.FindTrashed(IdOf(record.id()));
    if (topic == nullptr) return;
    const bool is_renamed = topic->name != record.name();
    if (is_renamed) Add(Item::TOPIC, topic->name, "", kInTrash, "undeleted as " + record.name());
    Add(Item::TOPIC, record.name(), "", is_renamed ? Value() : kInTrash, Shape(*topic));
  }

  void OnAcl(const v1::Acl& acl, bool exists) {
    const bool existed = image_.acls.Find(metadata::FromProto(acl)) != nullptr;
    Item* item =
        Add(Item::ACL, acl.resource_name(), "", existed ? "" : Value(), exists ? "" : Value());
    if (item != nullptr) *item->mutable_acl() = acl;
  }

  void OnToken(const std::string& id, const metadata::Token* token) {
    const Cow<metadata::Token>* old = image_.tokens.Find(id);
    Add(Item::TOKEN, id, "", StateOf(old != nullptr ? old->get() : nullptr), StateOf(token));
  }

  void OnCredential(const v1::ScramCredential& record, bool exists) {
    const auto mechanism = static_cast<metadata::ScramMechanism>(record.mechanism());
    const metadata::ScramCredential* old = image_.FindScramCredential(record.user(), mechanism);
    Add(Item::USER, record.user(),
        mechanism == metadata::ScramMechanism::kSha256 ? "SCRAM-SHA-256" : "SCRAM-SHA-512",
        old != nullptr ? fmt::format("a password, {} iterations", old->iterations) : Value(),
        exists ? fmt::format("a new password, {} iterations", record.iterations()) : Value());
  }

  void OnQuotas(const v1::Quotas& record) {
    const Cow<metadata::QuotaValues>* old =
        image_.quotas->Find(metadata::FromProto(record.entity()));
    AddEach(Item::QUOTA, "", old != nullptr ? **old : metadata::QuotaValues(), record.values(),
            [&](Item& item) { *item.mutable_entity() = record.entity(); });
  }

  const Image& image_;
  const v1::Change& change_;
  Items& items_;
  std::map<Uuid, Item*> growing_;  // Their sizes show only in later records.
};

}  // namespace

Account Chronicle(const Image& image, const v1::Change& change, v1::HistoryEntry start,
                  int64_t max_bytes) {
  constexpr size_t kPieceBytes = size_t{256} << 10;
  int32_t level = image.metadata_version;
  for (const v1::Record& record : change.records()) {
    if (record.has_cluster()) level = record.cluster().metadata_version();
  }
  if (level < metadata::kHistoryVersion) return {};

  Items items;
  items.Swap(start.mutable_items());
  Comparison comparison(image, change, items);
  for (const v1::Record& record : change.records()) comparison.Compare(record);
  if (items.empty()) return {};

  v1::ListHistoryResponse piece;
  v1::HistoryEntry& entry = *piece.add_entries() = std::move(start);
  entry.set_time_ms(change.time_ms());
  entry.set_action(change.action());
  entry.set_principal(change.principal());
  entry.set_host(change.host());

  int kept = 0;
  for (; kept < items.size(); ++kept) {
    max_bytes -= static_cast<int64_t>(items[kept].ByteSizeLong());
    if (max_bytes < 0 && kept > 0) break;
  }
  entry.set_omitted_items(items.size() - kept);

  Account account;
  for (int next = 0; next < kept; entry.clear_items()) {
    for (size_t bytes = 0; next < kept && bytes < kPieceBytes; ++next) {
      bytes += items[next].GetCachedSize();
      *entry.add_items() = std::move(items[next]);
    }
    account.push_back(piece.SerializeAsString());
  }
  return account;
}

}  // namespace kelek::controller
