#include "tools/cli/status_commands.h"

#include <fmt/format.h>

#include "base/text.h"
#include "proto/admin.pb.h"
#include "tools/cli/admin.h"
#include "tools/cli/metadata_copy.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"
#include "tools/health/diagnosis.h"

namespace kelek::cli {
namespace {

using health::StatusReport;

void PrintStatus(const StatusReport& report) {
  fmt::print("Cluster {} is {}.\n\n", Printable(report.cluster_id()),
             ToLower(StatusReport::Severity_Name(report.health())));
  const auto per_second = [](double bytes) { return FormatBytes(static_cast<int64_t>(bytes)); };
  Table facts;
  facts.Add({"Controllers", fmt::format("{} of {} answer; {} is active", report.responsive_voters(),
                                        report.voters(), report.active_controller())});
  facts.Add({"Brokers",
             fmt::format("{} of {} are live; the fullest disk is {}% full", report.live_brokers(),
                         report.brokers(), report.fullest_disk_percent())});
  facts.Add(
      {"Topics", fmt::format("{}, with {} partition(s)", report.topics(), report.partitions())});
  facts.Add(
      {"Traffic", fmt::format("{}/s in, {}/s out", per_second(report.produced_bytes_per_second()),
                              per_second(report.consumed_bytes_per_second()))});
  facts.Print();
  for (const StatusReport::Finding& finding : report.findings()) {
    fmt::print("\n{:<10}{}\n{:<10}{}\n", StatusReport::Severity_Name(finding.severity()),
               finding.problem(), "", finding.remedy());
  }
}

Outcome<v1::DescribeQuorumResponse> ReachQuorum() {
  auto quorum = Call<v1::DescribeQuorumResponse>(v1::DescribeQuorumRequest());
  if (!quorum && quorum.error().exit_code == ExitCode::kUnavailable) {
    quorum.error().message +=
        "; check --controller, and start controllers until a majority runs. If a majority is gone "
        "for good, see kelek quorum recover --help";
  }
  return quorum;
}

Outcome<> ShowStatus(const Arguments& /*arguments*/) {
  KELEK_ASSIGN(const auto quorum, ReachQuorum());
  // A controller of an earlier release cannot tell the load.
  const auto load = Call<v1::DescribeLoadResponse>(v1::DescribeLoadRequest())
                        .value_or(v1::DescribeLoadResponse());
  KELEK_ASSIGN(const metadata::Image image, MetadataCopy().Fetch());
  const StatusReport report = health::Diagnose({image, quorum, load});
  KELEK_TRY(Show(report, [&] { PrintStatus(report); }));
  if (report.health() == StatusReport::HEALTHY) return {};
  return Fail("the cluster is not healthy");
}

}  // namespace

Commands StatusCommands() {
  return {{"status",
           "",
           "Says whether the cluster is healthy and, if not, what to do.\nIt exits with 0 only if "
           "it is.",
           QueryFlags(),
           {"status", "status --json"},
           ShowStatus}};
}

}  // namespace kelek::cli
