#ifndef KELEK_TOOLS_CLI_RESOURCE_FILE_H_
#define KELEK_TOOLS_CLI_RESOURCE_FILE_H_

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "proto/plan.pb.h"
#include "tools/cli/yaml.h"

// Reads the file of docs/plan.md into a request to the controller.
namespace kelek::cli {

// In the order of Resource::Kind.
inline constexpr std::array<std::string_view, 4> kSections = {"brokers", "topics", "quotas",
                                                              "acls"};
inline constexpr std::string_view kPrefixKey = "topic_prefix";

// Among quotas, "*" is the default of each. So a name that is a star after any backslashes is
// written with one more of them.
inline bool IsStar(std::string_view name) {
  return name.ends_with('*') && name.find_first_not_of('\\') == name.size() - 1;
}

struct ResourceFile {
  // The line that the controller's complaint is most likely about.
  std::optional<int> LineOf(const v1::MakePlanResponse::Problem& problem) const;

  v1::MakePlanRequest request;
  YamlFile yaml;
  std::vector<const YamlNode*> origins;  // Of each of the request's resources.
};

// It checks only the form, and leaves the rest to the controller. An error names its line.
Result<ResourceFile> ParseResourceFile(std::string_view bytes, bool prune);

// Of a word such as "topics".
Result<v1::Resource::Kind> KindOfSection(std::string_view name);

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_RESOURCE_FILE_H_
