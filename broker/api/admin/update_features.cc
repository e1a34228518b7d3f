#include "proto/kafka/update_features.h"

#include <algorithm>
#include <set>

#include "broker/api/admin/features.h"
#include "broker/api/admin/forwarding.h"
#include "broker/api/admin/handlers.h"
#include "broker/api/registry.h"
#include "proto/admin.pb.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::UpdateFeaturesRequest;
using kafka::UpdateFeaturesResponse;
using Upgrade = Forwarding<v1::UpdateFeatureRequest, v1::UpdateFeatureResponse>;

// An upgrade, a safe downgrade and an unsafe one.
constexpr int8_t kFirstUpgradeType = 1;
constexpr int8_t kLastUpgradeType = 3;

kafka::OrRefusal<> CheckUnchanged(const UpdateFeaturesRequest::Update& update,
                                  int32_t metadata_version) {
  const auto* feature = std::ranges::find(kBuiltInFeatures, update.feature, &BuiltInFeature::name);
  if (feature == kBuiltInFeatures.end()) {
    return kafka::Refuse(kInvalidUpdateVersion, "There is no feature {}.", Quoted(update.feature));
  }
  const int16_t level = feature->LevelAt(metadata_version);
  if (update.max_version_level == level) return {};
  return kafka::Refuse(kInvalidUpdateVersion, "{} cannot be set: it is {} at {} {}.", feature->name,
                       level, metadata::kMetadataVersionFeature, metadata_version);
}

// Updates succeed or fail together. One feature can change, so there is at most one command.
Upgrade::Commands CommandsFor(const UpdateFeaturesRequest& request, int32_t metadata_version) {
  Upgrade::Commands commands;
  std::set<std::string_view> named;
  for (const UpdateFeaturesRequest::Update& update : request.feature_updates) {
    if (!named.insert(update.feature).second) {
      return {kafka::Refuse(kInvalidRequest, "The request names {} twice.", update.feature)};
    }
    if (update.upgrade_type < kFirstUpgradeType || update.upgrade_type > kLastUpgradeType) {
      return {kafka::Refuse(kInvalidUpdateVersion, "{} is not a type of upgrade.",
                            update.upgrade_type)};
    }
    if (update.feature == metadata::kMetadataVersionFeature) {
      v1::UpdateFeatureRequest& command = *commands.emplace_back();
      command.set_validate_only(request.validate_only);
      command.set_name(update.feature);
      command.set_level(update.max_version_level);
    } else if (const auto unchanged = CheckUnchanged(update, metadata_version); !unchanged) {
      return {std::unexpected(unchanged.error())};
    }
  }
  return commands;
}

void RespondToUpgrade(Exchange<UpdateFeaturesRequest>& exchange,
                      const Upgrade::Outcomes& outcomes) {
  UpdateFeaturesResponse response;
  if (outcomes.empty() || outcomes.front()) {
    for (const auto& update : exchange.request.feature_updates)
      response.results.emplace_back(update.feature);
  } else {
    SetRefusal(response, outcomes.front().error());
  }
  exchange.Respond(response);
}

}  // namespace

void AddUpdateFeatures(Registry& registry, const AdminContext& context) {
  registry.Add<UpdateFeaturesRequest>([context](Exchange<UpdateFeaturesRequest> exchange) {
    Upgrade::Commands commands =
        CommandsFor(exchange.request, context.view()->image().metadata_version);
    const Millis timeout(exchange.request.timeout_ms);
    Upgrade::Start(context.quorum, std::move(exchange), timeout, std::move(commands),
                   RespondToUpgrade);
  });
}

}  // namespace kelek::broker
