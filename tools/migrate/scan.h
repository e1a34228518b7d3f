#ifndef KELEK_TOOLS_MIGRATE_SCAN_H_
#define KELEK_TOOLS_MIGRATE_SCAN_H_

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "controller/commands/import_uploads.h"
#include "metadata/apply.h"
#include "tools/migrate/source.h"
#include "tools/migrate/znode_tree.h"

namespace kelek::migrate {

// One reading of a source: where it reads, and what it has found so far.
struct Scan {
  using Visit = std::function<Result<>(size_t index, const Znode& node)>;

  // Visits those that exist, in order. An error of `visit` means that the znode is malformed.
  Result<> ForEach(std::string_view what, std::span<const std::string> paths, const Visit& visit) {
    constexpr size_t kAtOnce = 20'000;
    for (size_t first = 0; first < paths.size(); first += kAtOnce) {
      if (progress) progress(what, first, paths.size());
      KELEK_ASSIGN(const auto nodes,
                   tree.Get(paths.subspan(first, std::min(kAtOnce, paths.size() - first))));
      for (size_t i = 0; i < nodes.size(); ++i) {
        if (!nodes[i]) continue;
        if (const Result<> read = visit(first + i, *nodes[i]); !read) {
          return Fail("znode {} is malformed: {}", Printable(paths[first + i]),
                      read.error().message);
        }
      }
    }
    return {};
  }

  // What `parse` makes of one znode, or T() if it is absent or empty.
  template <typename T>
  Result<T> Read(const std::string& path, Result<T> (*parse)(std::string_view)) {
    T value{};
    KELEK_TRY(ForEach(path, std::span(&path, 1), [&](size_t, const Znode& node) -> Result<> {
      if (node.data.empty()) return {};
      KELEK_ASSIGN(value, parse(node.data));
      return {};
    }));
    return value;
  }

  // The paths of all their children.
  Result<std::vector<std::string>> Below(std::span<const std::string> parents) {
    KELEK_ASSIGN(const auto lists, tree.List(parents));
    std::vector<std::string> paths;
    for (size_t i = 0; i < lists.size(); ++i) {
      for (const std::string& name : lists[i]) paths.push_back(parents[i] + "/" + name);
    }
    return paths;
  }
  Result<std::vector<std::string>> Below(const std::string& parent) {
    return Below(std::span(&parent, 1));
  }

  // Adds the record to the image, if the controller would take it.
  Result<> Carry(const v1::Record& record) {
    if (const auto valid = controller::CheckImportable(record); !valid) {
      return Fail("{}", valid.error().message);
    }
    return metadata::Apply(record, source.image);
  }

  template <typename... Args>
  void Note(Severity severity, std::string_view kind, std::string subject,
            fmt::format_string<Args...> format, Args&&... args) {
    source.findings.push_back(
        {severity, kind, std::move(subject), fmt::format(format, std::forward<Args>(args)...)});
  }

  ZnodeTree& tree;
  const ReadProgress& progress;
  Source source;
};

inline std::string_view NameAt(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// ACLs, SCRAM credentials, quotas and tokens.
Result<> ScanAccess(Scan& scan);

}  // namespace kelek::migrate

#endif  // KELEK_TOOLS_MIGRATE_SCAN_H_
