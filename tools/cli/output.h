#ifndef KELEK_TOOLS_CLI_OUTPUT_H_
#define KELEK_TOOLS_CLI_OUTPUT_H_

#include <google/protobuf/message.h>

#include <functional>
#include <string>
#include <string_view>

#include "tools/cli/outcome.h"

namespace kelek::cli {

// On one line.
std::string ToJson(const google::protobuf::Message& message);

// Prints `message` under --json, and otherwise calls `print_for_people`.
Outcome<> Show(const google::protobuf::Message& message,
               const std::function<void()>& print_for_people);
// The same for a change, which `done` describes: "Created topic x".
Outcome<> ShowChange(const google::protobuf::Message& message, std::string_view done);

void ShowFailure(const Failure& failure);

// The name of an enumeration's value without its prefix, as it is typed: "describe-configs".
std::string Spelled(std::string_view enum_name, std::string_view prefix = "");

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_OUTPUT_H_
