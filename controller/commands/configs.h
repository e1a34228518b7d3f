#ifndef KELEK_CONTROLLER_COMMANDS_CONFIGS_H_
#define KELEK_CONTROLLER_COMMANDS_CONFIGS_H_

#include "controller/commands/command.h"
#include "proto/admin.pb.h"

namespace kelek::controller {

Decision<v1::AlterConfigsResponse> AlterConfigs(const Context& context,
                                                const v1::AlterConfigsRequest& request);
OrRefusal<v1::DescribeConfigsResponse> DescribeConfigs(const Context& context,
                                                       const v1::DescribeConfigsRequest& request);

// The configs of a new topic, in canonical form.
OrRefusal<metadata::Configs> CheckTopicConfigs(
    const Context& context, const google::protobuf::Map<std::string, std::string>& asked);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_CONFIGS_H_
