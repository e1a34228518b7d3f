#include "proto/kafka/delete_topics.h"

#include <set>

#include "broker/api/admin/forwarding.h"
#include "broker/api/admin/handlers.h"
#include "broker/api/registry.h"
#include "proto/admin.pb.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::DeleteTopicsRequest;
using kafka::DeleteTopicsResponse;
using TopicDeletion = Forwarding<v1::DeleteTopicRequest, v1::DeleteTopicResponse>;

kafka::OrRefusal<v1::DeleteTopicRequest> DeletionCommandFor(
    const DeleteTopicsRequest::Topic& topic) {
  if (topic.name.has_value() != topic.topic_id.is_nil()) {
    return kafka::Refuse(kInvalidRequest, "Give either a topic's name or its id.");
  }
  v1::DeleteTopicRequest command;
  if (topic.name) {
    KELEK_TRY(CheckText(*topic.name, kUnknownTopicOrPartition));
    command.set_name(*topic.name);
  } else {
    command.set_topic_id(topic.topic_id.ToString());
  }
  return command;
}

// Joins the entries that name one topic in both ways into one with both, which is refused.
void JoinNamesAndIds(const metadata::Image& image,
                     std::vector<DeleteTopicsRequest::Topic>& topics) {
  std::set<Uuid> by_name;
  std::set<Uuid> by_id;
  for (const auto& [name, id] : topics) {
    if (!name) by_id.insert(id);
    const metadata::Topic* topic = name && id.is_nil() ? image.FindTopic(*name) : nullptr;
    if (topic != nullptr) by_name.insert(topic->id);
  }
  for (auto& [name, id] : topics) {
    const metadata::Topic* topic = name ? image.FindTopic(*name) : image.FindTopic(id);
    if (topic == nullptr || !by_name.contains(topic->id) || !by_id.contains(topic->id)) continue;
    name = topic->name;
    id = topic->id;
  }
}

void RespondToTopicDeletion(Exchange<DeleteTopicsRequest>& exchange,
                            const TopicDeletion::Outcomes& outcomes) {
  DeleteTopicsResponse response;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const DeleteTopicsRequest::Topic& topic = exchange.request.topics[i];
    DeleteTopicsResponse::Topic& answer =
        response.responses.emplace_back(topic.name, topic.topic_id);
    if (outcomes[i]) {
      answer.name = outcomes[i]->name();
      answer.topic_id = Uuid::Parse(outcomes[i]->topic_id()).value_or(Uuid{});
    } else {
      SetRefusal(answer, outcomes[i].error());
    }
  }
  exchange.Respond(response);
}

}  // namespace

void AddDeleteTopics(Registry& registry, const AdminContext& context) {
  registry.Add<DeleteTopicsRequest>([context](Exchange<DeleteTopicsRequest> exchange) {
    DeleteTopicsRequest& request = exchange.request;
    if (DropIfFarTooLarge(exchange.call, request.topics.size() + request.topic_names.size()))
      return;
    for (std::string& name : request.topic_names)
      request.topics.push_back({.name = std::move(name)});
    JoinNamesAndIds(context.view()->image(), request.topics);
    const auto key_of = [](const auto& topic) { return std::pair(topic.topic_id, topic.name); };
    auto commands = CommandsForTopics(request.topics, key_of, DeletionCommandFor);
    const Millis timeout(request.timeout_ms);
    TopicDeletion::Start(context.quorum, std::move(exchange), timeout, std::move(commands),
                         RespondToTopicDeletion);
  });
}

}  // namespace kelek::broker
