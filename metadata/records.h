#ifndef KELEK_METADATA_RECORDS_H_
#define KELEK_METADATA_RECORDS_H_

#include <string_view>

#include "base/result.h"
#include "metadata/image.h"
#include "proto/records.pb.h"

// Between the image's types and the messages that records are made of.
namespace kelek::metadata {

v1::VersionRange ToProto(VersionRange range);
v1::Broker ToProto(const Broker& broker);
v1::Acl ToProto(const Acl& acl);
v1::Acl ToProto(const AclView& acl);
v1::Token ToProto(const Token& token);
v1::ScramCredential ToProto(const ScramCredential& credential);
v1::QuotaEntity ToProto(const QuotaEntity& entity);
v1::RemoteSegment ToProto(const RemoteSegment& segment);
v1::Migration ToProto(const Migration& migration);

VersionRange FromProto(const v1::VersionRange& range);
Broker FromProto(const v1::Broker& broker);
Acl FromProto(const v1::Acl& acl);
Token FromProto(const v1::Token& token);
ScramCredential FromProto(const v1::ScramCredential& credential);
QuotaEntity FromProto(const v1::QuotaEntity& entity);
RemoteSegment FromProto(const v1::RemoteSegment& segment);
CopyOrder FromProto(const v1::CopyOrder& order);
Migration FromProto(const v1::Migration& migration);

v1::Record ClusterRecord(std::string_view cluster_id, int32_t metadata_version);
v1::Record CountersRecord(Counters counters);
v1::Record BrokerRecord(const Broker& broker);
v1::Record ControllerRecord(int32_t id, VersionRange supported);
v1::Record BrokerConfigsRecord(BrokerId id, const Configs& configs);
v1::Record TopicRecord(Uuid id, std::string_view name, const Configs& configs);
v1::Record DeletedTopicRecord(Uuid id, int64_t time_ms);
v1::Record TrashedTopicRecord(const TrashedTopic& trashed);
v1::Record UndeletedTopicRecord(Uuid id, const Undeletion& undeletion);
v1::Record AclRecord(const Acl& acl);
v1::Record TokenRecord(const Token& token);
v1::Record ScramCredentialRecord(const ScramCredential& credential);
v1::Record QuotasRecord(const QuotaEntity& entity, const QuotaValues& values);
v1::Record RemoteLogRecord(RemoteLogId id, int64_t version, int64_t start_offset);
v1::Record RemoteSegmentRecord(RemoteLogId id, const RemoteSegment& segment);
v1::Record MigrationRecord(const Migration& migration);

// For whatever is shown to people or to readers that are not nodes.
void RemoveSecrets(v1::Record& record);
void RemoveSecrets(v1::Update& update);

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_RECORDS_H_
