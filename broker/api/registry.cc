#include "broker/api/registry.h"

#include "base/text.h"
#include "proto/kafka/api_versions.h"

namespace kelek::broker {

std::vector<kafka::Api> Registry::apis() const {
  std::vector<kafka::Api> apis;
  apis.reserve(routes_.size());
  for (const auto& [key, route] : routes_) apis.push_back(route.api);
  return apis;
}

void Registry::Dispatch(std::string_view frame, Call call) const {
  const Result<kafka::RequestHeader> header = kafka::TakeRequestHeader(frame);
  if (!header) return call.Disconnect(header.error().message);
  const auto found = routes_.find(header->api_key);
  if (found == routes_.end()) {
    return call.Disconnect(fmt::format("client {} called API {}, which this broker does not serve",
                                       Quoted(header->client_id.value_or("")), header->api_key));
  }
  const auto& [api, handle] = found->second;
  if (api.Has(header->version)) return handle(*header, frame, std::move(call));

  if (api.key == kafka::kApiVersionsApi.key) {
    // A newer client reads this in version 0, and asks again in one that we have.
    const kafka::ApiVersionsResponse response = {
        .error_code = kafka::ErrorCode::kUnsupportedVersion,
        .api_keys = {{api.key, api.min_version, api.max_version}}};
    return call.Reply(kafka::EncodeResponse(response, /*version=*/0, header->correlation_id));
  }
  call.Disconnect(fmt::format("client {} called {} v{}, and this broker serves v{} to v{}",
                              Quoted(header->client_id.value_or("")), api.name, header->version,
                              api.min_version, api.max_version));
}

}  // namespace kelek::broker
