#include "controller/commands/cutover.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "base/host_port.h"
#include "base/text.h"
#include "controller/commands/brokers.h"
#include "controller/commands/partition_records.h"
#include "controller/commands/scram.h"
#include "metadata/records.h"

namespace kelek::controller {
namespace {

using metadata::Migration;
using metadata::MigrationPhase;
using metadata::Partition;
using MigrationStatus = v1::DescribeMigrationResponse;

constexpr int64_t kMaxQuietMs = 3'600'000;
constexpr int kMaxBootstrapServers = 100;
constexpr int32_t kMaxPromotedEpoch = std::numeric_limits<int32_t>::max() / 4 * 3;

OrRefusal<> CheckInProgress(const Image& image) {
  switch (image.migration->phase) {
    case MigrationPhase::kPassive:
      return {};
    case MigrationPhase::kPromoted:
      return Refuse(ErrorCode::kPolicyViolation,
                    "the cluster is promoted, and that cannot be taken back");
    default:
      return Refuse(ErrorCode::kResourceNotFound,
                    "no migration is in progress: `kelek migrate import` begins one");
  }
}

Migration Ended(const Context& context, MigrationPhase phase) {
  Migration migration = *context.image.migration;
  migration.phase = phase;
  migration.end_time_ms = context.time_ms;
  migration.ended_by = context.principal;
  migration.copy = {};
  return migration;
}

OrRefusal<> CheckQuiet(int64_t quiet_ms) {
  if (quiet_ms >= 0 && quiet_ms <= kMaxQuietMs) return {};
  return Refuse(ErrorCode::kInvalidRequest, "the quiet time is from 0 to {} ms", kMaxQuietMs);
}

}  // namespace

OrRefusal<> CheckPassivityAllows(const Image& image, std::string_view action,
                                 const Records& records) {
  constexpr auto kAllowed = std::to_array<std::string_view>(
      {"AbortMigration", "AlterPartitions", "AlterReassignments", "ElectLeaders", "ImportMetadata",
       "Promote", "RegisterBroker", "RegisterController", "ReportReplicas", "SetCopy",
       "UnregisterBroker", "UpdateFeature"});
  if (!image.is_passive() || std::ranges::count(kAllowed, action) > 0 ||
      std::ranges::all_of(records, &v1::Record::has_broker_configs)) {
    return {};
  }
  if (image.migration->phase == MigrationPhase::kAborted) {
    return Refuse(ErrorCode::kPolicyViolation,
                  "the cluster's migration was aborted, and it has the source's id: import again, "
                  "or empty its directories");
  }
  return Refuse(ErrorCode::kPolicyViolation,
                "the cluster is a migration's target: make the change at the source and import "
                "again, or run `kelek migrate promote` first");
}

Decision<v1::SetCopyResponse> SetCopy(const Context& context, const v1::SetCopyRequest& request) {
  KELEK_TRY(CheckInProgress(context.image));
  const v1::CopyOrder& order = request.copy();
  if (order.bootstrap_servers_size() > kMaxBootstrapServers || order.bytes_per_second() < 0) {
    return Refuse(ErrorCode::kInvalidRequest,
                  "a copy has at most {} bootstrap servers, and no negative rate",
                  kMaxBootstrapServers);
  }
  for (const std::string& server : order.bootstrap_servers()) {
    if (const Result<HostPort> parsed = HostPort::Parse(server); !parsed || parsed->host.empty()) {
      return Refuse(ErrorCode::kInvalidRequest, "{} is not HOST:PORT", Quoted(server));
    }
  }
  Migration migration = *context.image.migration;
  migration.copy = metadata::FromProto(order);
  if (!migration.copy.is_given()) migration.copy = {};
  migration.is_live |= migration.copy.is_given();
  Accepted<v1::SetCopyResponse> accepted;
  if (migration != *context.image.migration) {
    accepted.records.push_back(metadata::MigrationRecord(migration));
  }
  return accepted;
}

Decision<v1::ReportCopyResponse> ReportCopy(const Context& context,
                                            const v1::ReportCopyRequest& request) {
  KELEK_TRY(CheckRegistration(context.image, request.broker_id(), request.broker_epoch()));
  if (request.trailing_size() > kMaxListed || request.problems_size() > kMaxListed) {
    return Refuse(ErrorCode::kInvalidRequest, "a report lists at most {} of a kind", kMaxListed);
  }
  context.copies->Put(request, context.time_ms);
  return {};
}

Decision<MigrationStatus> DescribeMigration(const Context& context,
                                            const v1::DescribeMigrationRequest& request) {
  KELEK_TRY(CheckQuiet(request.quiet_ms()));
  const Image& image = context.image;
  Accepted<MigrationStatus> accepted;
  MigrationStatus& status = accepted.response;
  if (image.migration->phase == MigrationPhase::kPassive) {
    status = AssessReadiness(context, request.quiet_ms(), kMaxEvidenceAgeMs).status;
  }
  v1::Record record = metadata::MigrationRecord(*image.migration);
  metadata::RemoveSecrets(record);
  *status.mutable_migration() = record.migration();
  status.set_cluster_id(image.cluster_id);
  status.set_topics(static_cast<int64_t>(image.topics.size()));
  status.set_partitions(image.partition_count);
  auto& trailing = *status.mutable_trailing();
  const auto is_hidden = [&](const v1::TrailingPartition& partition) {
    return !context.Allows(v1::OPERATION_DESCRIBE, v1::RESOURCE_TYPE_TOPIC, partition.topic());
  };
  trailing.erase(std::remove_if(trailing.begin(), trailing.end(), is_hidden), trailing.end());
  return accepted;
}

Decision<v1::PromoteResponse> Promote(const Context& context, const v1::PromoteRequest& request) {
  const Image& image = context.image;
  KELEK_TRY(CheckInProgress(image));
  KELEK_TRY(CheckQuiet(request.quiet_ms()));
  const int64_t max_age_ms = request.max_age_ms() > 0
                                 ? std::min(request.max_age_ms(), kMaxEvidenceAgeMs)
                                 : kMaxEvidenceAgeMs;
  const auto [status, highest_epoch] = AssessReadiness(context, request.quiet_ms(), max_age_ms);
  if (!status.blockers().empty() && !request.force()) {
    return Refuse(ErrorCode::kPolicyViolation, "not promoted: {}",
                  fmt::join(status.blockers(), "; "));
  }
  const int32_t highest = std::max(highest_epoch, request.source_epoch());
  if (highest > kMaxPromotedEpoch) {
    return Refuse(ErrorCode::kInvalidRequest, "the leader epoch {} leaves no room above it",
                  highest);
  }

  Accepted<v1::PromoteResponse> accepted;
  metadata::Counters counters = image.counters;
  counters.next_producer_id += kProducerIdMargin;
  accepted.records = {metadata::MigrationRecord(Ended(context, MigrationPhase::kPromoted)),
                      metadata::CountersRecord(counters)};
  PartitionRecords packed(accepted.records);
  ForEachPartition(image, [&](const metadata::Topic& topic, Partition partition) {
    partition.leader_epoch = highest + kEpochMargin;
    ++partition.partition_epoch;
    packed.Add(topic.id, partition);
  });
  accepted.response.set_route(status.route());
  accepted.response.set_partitions(image.partition_count);
  accepted.response.set_leader_epoch(highest + kEpochMargin);
  accepted.response.set_next_producer_id(counters.next_producer_id);
  *accepted.response.mutable_overridden() = status.blockers();
  return accepted;
}

Decision<v1::AbortMigrationResponse> AbortMigration(const Context& context,
                                                    const v1::AbortMigrationRequest& /*request*/) {
  const Image& image = context.image;
  Accepted<v1::AbortMigrationResponse> accepted;
  if (image.migration->phase == MigrationPhase::kAborted) return accepted;
  KELEK_TRY(CheckInProgress(image));
  Records& records = accepted.records;
  records.push_back(metadata::MigrationRecord(Ended(context, MigrationPhase::kAborted)));
  for (const auto& [id, topic] : image.topics) {
    records.push_back(metadata::DeletedTopicRecord(id, context.time_ms));
  }
  for (const auto& [acl, nothing] : image.acls) {
    *records.emplace_back().mutable_remove_acl() = metadata::ToProto(acl);
  }
  for (const auto& [id, token] : image.tokens) records.emplace_back().set_remove_token(id);
  for (const auto& [user, credential] : *image.scram_credentials) {
    if (IsFirstUser(context, user)) continue;
    *records.emplace_back().mutable_remove_scram_credential() =
        metadata::ToProto(metadata::ScramCredential{.user = user});
  }
  for (const auto& [entity, values] : *image.quotas) {
    records.push_back(metadata::QuotasRecord(entity, {}));
  }
  for (const auto& [id, configs] : *image.broker_configs) {
    records.push_back(metadata::BrokerConfigsRecord(id, {}));
  }
  accepted.response.set_topics(static_cast<int64_t>(image.topics.size()));
  accepted.response.set_acls(static_cast<int64_t>(image.acls.size()));
  return accepted;
}

}  // namespace kelek::controller
