#include "controller/commands/revert.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/text.h"
#include "controller/commands/acls.h"
#include "controller/commands/configs.h"
#include "controller/commands/features.h"
#include "controller/commands/history.h"
#include "controller/commands/quotas.h"
#include "controller/commands/rights.h"
#include "controller/commands/topic_names.h"
#include "metadata/records.h"
#include "proto/history_text.h"

namespace kelek::controller {
namespace {

using Item = v1::HistoryItem;
using enum v1::Operation;

// What takes a change back, as the requests that an operator would send.
class Undoing {
 public:
  Undoing(const Context& context, const v1::RevertChangeRequest& request)
      : context_(context), request_(request) {}

  OrRefusal<> Add(Item item) {
    KELEK_TRY(Locate(item));
    const auto value = [](bool exists, const std::string& text) {
      return exists ? std::optional(text) : std::nullopt;
    };
    const std::optional<std::string> wanted = value(item.has_before(), item.before());
    const std::optional<std::string> present = PresentValue(item);
    if (present == wanted) return {};
    if (present != value(item.has_after(), item.after()) && !request_.force()) {
      return Refuse(ErrorCode::kPolicyViolation,
                    "{} has been changed again since change {}, and is now {}; use --force to "
                    "overwrite that",
                    Printable(SubjectOf(item)), request_.id(),
                    present ? Quoted(*present) : "not set");
    }
    present ? item.set_before(*present) : item.clear_before();
    wanted ? item.set_after(*wanted) : item.clear_after();
    Order(item);

    v1::RevertChangeResponse& response = accepted_.response;
    response.set_item_count(response.item_count() + 1);
    shown_bytes_ += item.ByteSizeLong();
    if (response.items_size() < kMaxShown && shown_bytes_ < kMaxItemBytes / 2) {
      *response.add_items() = std::move(item);
    }
    return {};
  }

  Decision<v1::RevertChangeResponse> Finish() {
    for (const auto& [resource, request] : configs_)
      KELEK_TRY(Take(AlterConfigs(context_, request)));
    KELEK_TRY(Take(CreateAcls(context_, acls_)));
    v1::AlterQuotasRequest quotas;
    for (const auto& [entity, edit] : quotas_) *quotas.add_edits() = edit;
    KELEK_ASSIGN(const v1::AlterQuotasResponse outcomes, Take(AlterQuotas(context_, quotas)));
    for (const auto& result : outcomes.results()) {
      if (result.error_code() == 0) continue;
      return Refuse(static_cast<ErrorCode>(result.error_code()), "{}", result.error_message());
    }
    return std::move(accepted_);
  }

 private:
  static constexpr int kMaxShown = 1000;

  static BrokerId BrokerOf(const Item& item) {
    return ParseNumber<BrokerId>(item.name()).value_or(metadata::kEveryBroker);
  }

  // Checks that the caller may take the item back, and gives a topic its present name.
  OrRefusal<> Locate(Item& item) const {
    if (item.kind() == Item::ACL) return NeedOnCluster(context_, OPERATION_ALTER);
    if (item.kind() != Item::TOPIC_CONFIG) return NeedOnCluster(context_, OPERATION_ALTER_CONFIGS);
    const metadata::Topic* topic = FindTopicById(context_.image, item.topic_id());
    if (topic != nullptr) item.set_name(topic->name);
    if (!context_.Allows(OPERATION_ALTER_CONFIGS, v1::RESOURCE_TYPE_TOPIC, item.name())) {
      return Refuse(ErrorCode::kTopicAuthorizationFailed,
                    "{} lacks ALTER_CONFIGS on a topic of change {}", Quoted(context_.principal),
                    request_.id());
    }
    if (topic != nullptr) return {};
    return Refuse(ErrorCode::kUnknownTopicId, "topic {} has been deleted since change {}",
                  Quoted(item.name()), request_.id());
  }

  std::optional<std::string> PresentValue(const Item& item) const {
    const Image& image = context_.image;
    const auto value_in = [&](const auto& values) -> std::optional<std::string> {
      const auto found = values.find(item.key());
      return found != values.end() ? std::optional(fmt::to_string(found->second)) : std::nullopt;
    };
    if (item.kind() == Item::TOPIC_CONFIG)
      return value_in(ConfigsOf(*image.FindTopic(item.name())));
    if (item.kind() == Item::BROKER_CONFIG) return value_in(ConfigsOf(image, BrokerOf(item)));
    if (item.kind() == Item::QUOTA) {
      const Cow<metadata::QuotaValues>* values =
          image.quotas->Find(metadata::FromProto(item.entity()));
      return values != nullptr ? value_in(**values) : std::nullopt;
    }
    if (image.acls.Find(metadata::FromProto(item.acl())) == nullptr) return std::nullopt;
    return "";
  }

  // Asks for the item's `after`.
  void Order(const Item& item) {
    if (item.kind() == Item::ACL) {
      *(item.has_after() ? acls_.add_acls()
                         : accepted_.records.emplace_back().mutable_remove_acl()) = item.acl();
    } else if (item.kind() == Item::QUOTA) {
      v1::AlterQuotasRequest::Edit& edit = quotas_[metadata::FromProto(item.entity())];
      *edit.mutable_entity() = item.entity();
      if (!item.has_after()) return edit.add_remove(item.key());
      (*edit.mutable_set())[item.key()] = ParseNumber<double>(item.after()).value_or(0);
    } else {
      v1::AlterConfigsRequest& request = configs_[{item.kind(), item.name()}];
      item.kind() == Item::TOPIC_CONFIG ? request.mutable_resource()->set_topic(item.name())
                                        : request.mutable_resource()->set_broker_id(BrokerOf(item));
      v1::ConfigEdit& edit = *request.add_edits();
      edit.set_name(item.key());
      edit.set_value(item.after());
      edit.set_kind(item.has_after() ? v1::ConfigEdit::SET : v1::ConfigEdit::DELETE);
    }
  }

  template <typename Response>
  OrRefusal<Response> Take(Decision<Response> decision) {
    KELEK_ASSIGN(Accepted<Response> accepted, std::move(decision));
    std::ranges::move(accepted.records, std::back_inserter(accepted_.records));
    return std::move(accepted.response);
  }

  const Context& context_;
  const v1::RevertChangeRequest& request_;
  std::map<std::pair<Item::Kind, std::string>, v1::AlterConfigsRequest> configs_;
  std::map<metadata::QuotaEntity, v1::AlterQuotasRequest::Edit> quotas_;
  v1::CreateAclsRequest acls_;
  Accepted<v1::RevertChangeResponse> accepted_;
  size_t shown_bytes_ = 0;
};

OrRefusal<> CheckRevertible(const v1::HistoryEntry& entry) {
  if (entry.omitted_items() > 0) {
    return Refuse(ErrorCode::kInvalidRequest,
                  "change {} was too large for the history to keep whole", entry.id());
  }
  for (const Item& item : entry.items()) {
    if (item.kind() == Item::TOPIC_CONFIG || item.kind() == Item::BROKER_CONFIG ||
        item.kind() == Item::ACL || item.kind() == Item::QUOTA) {
      continue;
    }
    const bool deleted = item.kind() == Item::TOPIC && entry.action() == "DeleteTopic";
    return Refuse(ErrorCode::kInvalidRequest,
                  "change {} ({}) changed more than configs, ACLs and quotas, so it cannot be "
                  "reverted{}",
                  entry.id(), entry.action(), deleted ? "; see `kelek topic undelete`" : "");
  }
  return {};
}

}  // namespace

Decision<v1::RevertChangeResponse> RevertChange(const Context& context,
                                                const v1::RevertChangeRequest& request) {
  KELEK_TRY(CheckLevel(context.image, metadata::kHistoryVersion));
  const History& history = *context.history;
  if (request.id() == 0 || request.id() > history.newest_id()) {
    return Refuse(ErrorCode::kResourceNotFound, "there is no change {}", request.id());
  }
  if (request.id() < history.FirstWorthKeeping(context.settings, context.time_ms)) {
    return Refuse(ErrorCode::kResourceNotFound, "change {} is no longer in the history",
                  request.id());
  }
  auto entries = history.EntriesOf(request.id());
  for (const v1::HistoryEntry& entry : entries) {
    const auto may_see = [&](const Item& item) { return MaySee(context, item); };
    if (std::ranges::all_of(entry.items(), may_see)) continue;
    return Refuse(ErrorCode::kClusterAuthorizationFailed, "{} may not see all of change {}",
                  Quoted(context.principal), request.id());
  }
  for (const v1::HistoryEntry& entry : entries) {
    KELEK_TRY(CheckRevertible(entry));
  }
  Undoing undoing(context, request);
  for (v1::HistoryEntry& entry : entries) {
    for (Item& item : *entry.mutable_items()) KELEK_TRY(undoing.Add(std::move(item)));
  }
  return undoing.Finish();
}

}  // namespace kelek::controller
