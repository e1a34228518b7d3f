#include "metadata/records.h"

#include <string>

namespace kelek::metadata {

v1::VersionRange ToProto(VersionRange range) {
  v1::VersionRange proto;
  proto.set_min(range.min);
  proto.set_max(range.max);
  return proto;
}

VersionRange FromProto(const v1::VersionRange& range) {
  return {.min = range.min(), .max = range.max()};
}

v1::Broker ToProto(const Broker& broker) {
  v1::Broker proto;
  proto.set_id(broker.id);
  proto.set_epoch(broker.epoch);
  proto.set_fenced(broker.fenced);
  proto.set_incarnation_id(broker.incarnation_id);
  proto.set_rack(broker.rack);
  for (const Listener& listener : broker.listeners) {
    v1::Listener& added = *proto.add_listeners();
    added.set_name(listener.name);
    added.set_host(listener.address.host);
    added.set_port(listener.address.port);
  }
  for (const std::string& id : broker.directory_ids) proto.add_directory_ids(id);
  *proto.mutable_metadata_versions() = ToProto(broker.metadata_versions);
  proto.set_clean_shutdown(broker.clean_shutdown);
  proto.set_follows_leaders(broker.follows_leaders);
  proto.set_min_insync_replicas(broker.min_insync_replicas);
  proto.set_registration_time_ms(broker.registration_time_ms);
  proto.set_restart(static_cast<v1::Broker::Restart>(broker.restart));
  return proto;
}

Broker FromProto(const v1::Broker& broker) {
  std::vector<Listener> listeners;
  for (const v1::Listener& listener : broker.listeners()) {
    listeners.push_back(
        {listener.name(), {listener.host(), static_cast<uint16_t>(listener.port())}});
  }
  return {.id = broker.id(),
          .epoch = broker.epoch(),
          .fenced = broker.fenced(),
          .incarnation_id = broker.incarnation_id(),
          .rack = broker.rack(),
          .listeners = std::move(listeners),
          .directory_ids = {broker.directory_ids().begin(), broker.directory_ids().end()},
          .metadata_versions = FromProto(broker.metadata_versions()),
          .clean_shutdown = broker.clean_shutdown(),
          .follows_leaders = broker.follows_leaders(),
          .min_insync_replicas = broker.min_insync_replicas(),
          .registration_time_ms = broker.registration_time_ms(),
          .restart = static_cast<Restart>(broker.restart())};
}

v1::Acl ToProto(const Acl& acl) { return ToProto(ViewOf(acl)); }

v1::Acl ToProto(const AclView& acl) {
  v1::Acl proto;
  proto.set_resource_type(acl.resource_type);
  proto.set_pattern_type(acl.pattern_type);
  proto.set_resource_name(std::string(acl.resource_name));
  proto.set_principal(std::string(acl.principal));
  proto.set_host(std::string(acl.host));
  proto.set_operation(acl.operation);
  proto.set_permission(acl.permission);
  return proto;
}

Acl FromProto(const v1::Acl& acl) {
  return {.resource_type = acl.resource_type(),
          .pattern_type = acl.pattern_type(),
          .resource_name = acl.resource_name(),
          .principal = acl.principal(),
          .host = acl.host(),
          .operation = acl.operation(),
          .permission = acl.permission()};
}

v1::Token ToProto(const Token& token) {
  v1::Token proto;
  proto.set_id(token.id);
  proto.set_owner(token.owner);
  proto.set_requester(token.requester);
  for (const std::string& renewer : token.renewers) proto.add_renewers(renewer);
  proto.set_issue_time_ms(token.issue_time_ms);
  proto.set_expiry_time_ms(token.expiry_time_ms);
  proto.set_max_time_ms(token.max_time_ms);
  return proto;
}

Token FromProto(const v1::Token& token) {
  return {.id = token.id(),
          .owner = token.owner(),
          .requester = token.requester(),
          .renewers = {token.renewers().begin(), token.renewers().end()},
          .issue_time_ms = token.issue_time_ms(),
          .expiry_time_ms = token.expiry_time_ms(),
          .max_time_ms = token.max_time_ms()};
}

v1::ScramCredential ToProto(const ScramCredential& credential) {
  v1::ScramCredential proto;
  proto.set_user(credential.user.name);
  proto.set_mechanism(static_cast<v1::ScramCredential::Mechanism>(credential.user.mechanism));
  proto.set_iterations(credential.iterations);
  proto.set_salt(credential.salt);
  proto.set_stored_key(credential.stored_key);
  proto.set_server_key(credential.server_key);
  return proto;
}

ScramCredential FromProto(const v1::ScramCredential& credential) {
  return {.user = {credential.user(), static_cast<ScramMechanism>(credential.mechanism())},
          .iterations = credential.iterations(),
          .salt = credential.salt(),
          .stored_key = credential.stored_key(),
          .server_key = credential.server_key()};
}

v1::QuotaEntity ToProto(const QuotaEntity& entity) {
  v1::QuotaEntity proto;
  if (entity.user) proto.set_user(*entity.user);
  if (entity.client_id) proto.set_client_id(*entity.client_id);
  if (entity.ip) proto.set_ip(*entity.ip);
  return proto;
}

QuotaEntity FromProto(const v1::QuotaEntity& entity) {
  QuotaEntity parts;
  if (entity.has_user()) parts.user = entity.user();
  if (entity.has_client_id()) parts.client_id = entity.client_id();
  if (entity.has_ip()) parts.ip = entity.ip();
  return parts;
}

v1::Record ClusterRecord(std::string_view cluster_id, int32_t metadata_version) {
  v1::Record record;
  record.mutable_cluster()->set_cluster_id(std::string(cluster_id));
  record.mutable_cluster()->set_metadata_version(metadata_version);
  return record;
}

v1::Record CountersRecord(Counters counters) {
  v1::Record record;
  record.mutable_counters()->set_next_producer_id(counters.next_producer_id);
  record.mutable_counters()->set_next_broker_epoch(counters.next_broker_epoch);
  return record;
}

v1::Record BrokerRecord(const Broker& broker) {
  v1::Record record;
  *record.mutable_broker() = ToProto(broker);
  return record;
}

v1::Record ControllerRecord(int32_t id, VersionRange supported) {
  v1::Record record;
  record.mutable_controller()->set_id(id);
  *record.mutable_controller()->mutable_metadata_versions() = ToProto(supported);
  return record;
}

v1::Record BrokerConfigsRecord(BrokerId id, const Configs& configs) {
  v1::Record record;
  record.mutable_broker_configs()->set_broker_id(id);
  record.mutable_broker_configs()->mutable_configs()->insert(configs.begin(), configs.end());
  return record;
}

v1::Record TopicRecord(Uuid id, std::string_view name, const Configs& configs) {
  v1::Record record;
  record.mutable_topic()->set_id(id.ToBytes());
  record.mutable_topic()->set_name(std::string(name));
  record.mutable_topic()->mutable_configs()->insert(configs.begin(), configs.end());
  return record;
}

v1::Record DeletedTopicRecord(Uuid id, int64_t time_ms) {
  v1::Record record;
  record.mutable_deleted_topic()->set_id(id.ToBytes());
  record.mutable_deleted_topic()->set_time_ms(time_ms);
  return record;
}

v1::Record TrashedTopicRecord(const TrashedTopic& trashed) {
  const Topic& topic = *trashed.topic;
  v1::Record record;
  v1::TrashedTopicRecord& fields = *record.mutable_trashed_topic();
  *fields.mutable_topic() = TopicRecord(topic.id, topic.name, ConfigsOf(topic)).topic();
  fields.set_time_ms(trashed.time_ms);
  fields.set_purge_time_ms(trashed.purge_time_ms);
  fields.set_first_doubtful_epoch(trashed.first_doubtful_epoch);
  return record;
}

v1::Record UndeletedTopicRecord(Uuid id, const Undeletion& undeletion) {
  v1::Record record;
  v1::UndeletedTopicRecord& fields = *record.mutable_undeleted_topic();
  fields.set_id(id.ToBytes());
  fields.set_name(undeletion.name);
  fields.set_former_name(undeletion.former_name);
  fields.set_leader_epoch(undeletion.leader_epoch);
  fields.set_delete_time_ms(undeletion.delete_time_ms);
  fields.set_time_ms(undeletion.time_ms);
  return record;
}

v1::Record AclRecord(const Acl& acl) {
  v1::Record record;
  *record.mutable_acl() = ToProto(acl);
  return record;
}

v1::Record TokenRecord(const Token& token) {
  v1::Record record;
  *record.mutable_token() = ToProto(token);
  return record;
}

v1::Record ScramCredentialRecord(const ScramCredential& credential) {
  v1::Record record;
  *record.mutable_scram_credential() = ToProto(credential);
  return record;
}

v1::Record QuotasRecord(const QuotaEntity& entity, const QuotaValues& values) {
  v1::Record record;
  *record.mutable_quotas()->mutable_entity() = ToProto(entity);
  record.mutable_quotas()->mutable_values()->insert(values.begin(), values.end());
  return record;
}

v1::Migration ToProto(const Migration& migration) {
  v1::Migration proto;
  proto.set_phase(static_cast<v1::Migration::Phase>(migration.phase));
  proto.set_zookeeper(migration.zookeeper);
  proto.set_start_time_ms(migration.start_time_ms);
  proto.set_import_time_ms(migration.import_time_ms);
  proto.set_end_time_ms(migration.end_time_ms);
  proto.set_ended_by(migration.ended_by);
  proto.set_is_live(migration.is_live);
  if (const CopyOrder& copy = migration.copy; copy.is_given()) {
    v1::CopyOrder& order = *proto.mutable_copy();
    for (const std::string& server : copy.bootstrap_servers) order.add_bootstrap_servers(server);
    order.mutable_client_config()->insert(copy.client_config.begin(), copy.client_config.end());
    order.set_bytes_per_second(copy.bytes_per_second);
  }
  return proto;
}

CopyOrder FromProto(const v1::CopyOrder& order) {
  return {.bootstrap_servers = {order.bootstrap_servers().begin(), order.bootstrap_servers().end()},
          .client_config = {order.client_config().begin(), order.client_config().end()},
          .bytes_per_second = order.bytes_per_second()};
}

Migration FromProto(const v1::Migration& migration) {
  return {.phase = static_cast<MigrationPhase>(migration.phase()),
          .zookeeper = migration.zookeeper(),
          .start_time_ms = migration.start_time_ms(),
          .import_time_ms = migration.import_time_ms(),
          .end_time_ms = migration.end_time_ms(),
          .ended_by = migration.ended_by(),
          .copy = FromProto(migration.copy()),
          .is_live = migration.is_live()};
}

v1::Record MigrationRecord(const Migration& migration) {
  v1::Record record;
  *record.mutable_migration() = ToProto(migration);
  return record;
}

v1::RemoteSegment ToProto(const RemoteSegment& segment) {
  v1::RemoteSegment proto;
  proto.set_base_offset(segment.base_offset);
  proto.set_end_offset(segment.end_offset);
  proto.set_last_epoch(segment.last_epoch);
  proto.set_leader_epoch(segment.leader_epoch);
  proto.set_version(segment.version);
  proto.set_max_timestamp(segment.max_timestamp);
  proto.set_upload_time_ms(segment.upload_time_ms);
  proto.set_data_bytes(segment.data_bytes);
  proto.set_index_bytes(segment.index_bytes);
  proto.set_index_checksum(segment.index_checksum);
  return proto;
}

RemoteSegment FromProto(const v1::RemoteSegment& segment) {
  return {.base_offset = segment.base_offset(),
          .end_offset = segment.end_offset(),
          .last_epoch = segment.last_epoch(),
          .leader_epoch = segment.leader_epoch(),
          .version = segment.version(),
          .max_timestamp = segment.max_timestamp(),
          .upload_time_ms = segment.upload_time_ms(),
          .data_bytes = segment.data_bytes(),
          .index_bytes = segment.index_bytes(),
          .index_checksum = segment.index_checksum()};
}

v1::Record RemoteLogRecord(RemoteLogId id, int64_t version, int64_t start_offset) {
  v1::Record record;
  v1::RemoteLogRecord& log = *record.mutable_remote_log();
  log.set_topic_id(id.topic.ToBytes());
  log.set_index(id.index);
  log.set_version(version);
  log.set_start_offset(start_offset);
  return record;
}

v1::Record RemoteSegmentRecord(RemoteLogId id, const RemoteSegment& segment) {
  v1::Record record;
  v1::RemoteSegmentRecord& added = *record.mutable_remote_segment();
  added.set_topic_id(id.topic.ToBytes());
  added.set_index(id.index);
  *added.mutable_segment() = ToProto(segment);
  return record;
}

void RemoveSecrets(v1::Record& record) {
  if (record.migration().has_copy()) {
    record.mutable_migration()->mutable_copy()->clear_client_config();
  }
  if (!record.has_scram_credential()) return;
  record.mutable_scram_credential()->clear_salt();
  record.mutable_scram_credential()->clear_stored_key();
  record.mutable_scram_credential()->clear_server_key();
}

void RemoveSecrets(v1::Update& update) {
  for (v1::Change& change : *update.mutable_changes()) {
    for (v1::Record& record : *change.mutable_records()) RemoveSecrets(record);
  }
}

}  // namespace kelek::metadata
