#include "tools/migrate/adopt_commands.h"

#include <fcntl.h>
#include <gflags/gflags.h>
#include <sys/stat.h>

#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/text.h"
#include "broker/log/files.h"
#include "broker/store/data_directory.h"
#include "broker/store/names.h"
#include "tools/cli/flags.h"
#include "tools/cli/metadata_copy.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"
#include "tools/migrate/adopted_log.h"
#include "tools/migrate/data_reports.pb.h"
#include "tools/migrate/importer.h"
#include "tools/migrate/kafka_directories.h"
#include "tools/migrate/progress.h"
#include "tools/node/config.h"

DEFINE_bool(no_links, false, "Copy every segment, and share no file with Kafka's directories.");

namespace kelek::migrate {
namespace {

using broker::DataDirectory;
using cli::Outcome;

// In an adopted partition's directory: what it was made from, and what it then held.
constexpr std::string_view kStampFile = "kelek-adopted";
constexpr size_t kMaxStampBytes = size_t{1} << 30;

struct AdoptionJob {
  const KafkaLog* log = nullptr;
  std::string name;
  Uuid topic_id;
};

void AddNote(AdoptionReport& report, std::string_view path, std::string_view message) {
  AdoptionReport::Note& note = *report.add_notes();
  note.set_path(Printable(path));
  note.set_message(Printable(message));
}

Result<> CheckSameBroker(const KafkaDirectories& old, const broker::Options& target,
                         const metadata::Image& image) {
  if (!image.is_passive()) {
    return Fail(
        "the cluster is not in a migration: adopt after `migrate import`, and before "
        "`migrate promote`");
  }
  if (old.cluster_id != image.cluster_id) {
    return Fail("{} belongs to cluster {}, and cluster {} was imported", old.paths.front(),
                Quoted(old.cluster_id), Quoted(image.cluster_id));
  }
  if (old.broker_id != target.node_id) {
    return Fail("{} belongs to broker {}, and node.id is {}", old.paths.front(), old.broker_id,
                target.node_id);
  }
  return {};
}

Result<> CheckApart(std::span<const std::string> old_paths, std::span<const std::string> paths) {
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    const auto whole = std::filesystem::absolute(path, ignored);
    return (std::filesystem::weakly_canonical(whole, ignored) / "").string();
  };
  for (const std::string& path : paths) {
    for (const std::string& old_path : old_paths) {
      if (!resolved(path).starts_with(resolved(old_path))) continue;
      return Fail("log.dirs has {}, which is in Kafka's {}: name a directory beside it", path,
                  old_path);
    }
  }
  return {};
}

// A replica that might be elected must not come up empty because a disk was left out.
Result<> CheckNoneMissing(const KafkaDirectories& old, const metadata::Image& image,
                          AdoptionReport& report) {
  for (const auto& [id, topic] : image.topics) {
    for (int32_t index = 0; index < topic->partitions.size(); ++index) {
      const metadata::Partition partition = topic->partitions[index];
      if (!metadata::Contains(partition.replicas, old.broker_id)) continue;
      if (old.logs.contains({topic->name, index})) continue;
      const std::string name = broker::LiveName(topic->name, index);
      for (const auto seats : {partition.isr, partition.eligible, partition.last_known}) {
        if (!metadata::Contains(seats, old.broker_id)) continue;
        return Fail(
            "broker {} was in sync for {}, which is in none of its directories: check that every "
            "disk is mounted, and import again. To accept the loss, make an empty directory of "
            "that name",
            old.broker_id, name);
      }
      AddNote(report, name, "Kafka has no such directory, so it will be copied from its leader");
    }
  }
  return {};
}

Result<std::vector<AdoptionJob>> PlanJobs(const KafkaDirectories& old, const metadata::Image& image,
                                          AdoptionReport& report) {
  KELEK_TRY(CheckNoneMissing(old, image, report));
  for (const std::string& path : old.leftovers) {
    AddNote(report, path, "left behind, as Kafka was not serving it");
  }
  std::vector<AdoptionJob> jobs;
  for (const auto& [partition, log] : old.logs) {
    const auto& [name, index] = partition;
    const metadata::Topic* topic = image.FindTopic(name);
    if (topic == nullptr || !topic->partitions.contains(index) ||
        !metadata::Contains(topic->partitions[index].replicas, old.broker_id)) {
      AddNote(report, log.path, "left behind, as the metadata gives this broker no such replica");
      continue;
    }
    KELEK_ASSIGN(const Uuid id, broker::ReadTopicId(log.path));
    if (!id.is_nil() && id != topic->id) {
      return Fail(
          "{} has the topic id {}, and the imported topic has {}. If it is left from an earlier "
          "topic of that name, move it away. If an old tool changed the id in ZooKeeper, remove "
          "its partition.metadata",
          log.path, id.ToString(), topic->id.ToString());
    }
    jobs.push_back({&log, broker::LiveName(name, index), topic->id});
  }
  return jobs;
}

std::string Listing(const AdoptionJob& job, std::span<const KafkaSegment> segments) {
  std::string text = fmt::format("{} {}\n", job.topic_id.ToString(), job.log->start_offset);
  for (const KafkaSegment& segment : segments) {
    text += fmt::format("{} {} {}.{:09}\n", broker::NameIn(segment.path), segment.size,
                        segment.modified.tv_sec, segment.modified.tv_nsec);
  }
  return text;
}

// It changes if either Kafka or Kelek writes to its side.
Result<std::string> StampOf(const AdoptionJob& job, std::span<const KafkaSegment> originals,
                            const std::string& directory) {
  KELEK_ASSIGN(const std::vector<KafkaSegment> adopted, ListKafkaSegments({.path = directory}));
  return Listing(job, originals) + Listing(job, adopted);
}

// The new broker's directories, locked, while they are filled.
class Adoption {
 public:
  Adoption(const KafkaDirectories& old, AdoptionReport& report) : old_(old), report_(report) {}

  Result<> Begin(const broker::Options& target) {
    std::vector<Uuid> ids;
    for (const std::string& path : target.log_dirs) {
      KELEK_ASSIGN(DataDirectory directory, DataDirectory::Open(path, target.node_id));
      ids.push_back(directory.id());
      directories_.push_back(std::move(directory));
    }
    for (DataDirectory& directory : directories_) {
      KELEK_TRY(directory.BeginWriting(old_.cluster_id, ids));
      KELEK_TRY(RemoveTree(WorkshopIn(directory)));
      KELEK_TRY(CreateDirectories(WorkshopIn(directory)));
    }
    for (size_t place = 0; place < old_.paths.size(); ++place) homes_.push_back(HomeFor(place));
    return {};
  }

  // Thread-safe.
  Result<> Adopt(const AdoptionJob& job) {
    const DataDirectory& home = *homes_[job.log->directory];
    const std::string path = fmt::format("{}/{}", home.path(), job.name);
    KELEK_ASSIGN(const std::vector<KafkaSegment> originals, ListKafkaSegments(*job.log));
    if (const auto stored = ReadFile(fmt::format("{}/{}", path, kStampFile), kMaxStampBytes)) {
      KELEK_ASSIGN(const std::string stamp, StampOf(job, originals, path));
      if (stamp == *stored) {
        const std::lock_guard lock(mutex_);
        report_.set_unchanged(report_.unchanged() + 1);
        return {};
      }
    }

    const std::string draft = fmt::format("{}/{}", WorkshopIn(home), job.name);
    KELEK_TRY(broker::CreatePartitionDirectory(draft, job.topic_id));
    KELEK_ASSIGN(const File topic_id, File::Open(broker::TopicIdPath(draft), O_RDONLY));
    KELEK_TRY(topic_id.Sync());
    KELEK_ASSIGN(const AdoptedLog adopted, AdoptLog(*job.log, originals, draft, !FLAGS_no_links));
    KELEK_ASSIGN(const std::vector<KafkaSegment> afterwards, ListKafkaSegments(*job.log));
    if (Listing(job, afterwards) != Listing(job, originals)) {
      return Fail("it changed meanwhile: is Kafka running?");
    }
    KELEK_ASSIGN(const std::string stamp, StampOf(job, originals, draft));
    KELEK_TRY(WriteFileDurably(fmt::format("{}/{}", draft, kStampFile), stamp));
    KELEK_TRY(SetAside(job));
    KELEK_TRY(Rename(draft, path));
    Count(job, adopted);
    return {};
  }

  Result<> Finish() {
    for (const DataDirectory& directory : directories_) KELEK_TRY(SyncDirectory(directory.path()));
    for (const DataDirectory& directory : directories_) {
      KELEK_TRY(RemoveTree(WorkshopIn(directory)));
      KELEK_TRY(SyncDirectory(directory.path()));
    }
    return {};
  }

 private:
  // No broker starts while this is there.
  static std::string WorkshopIn(const DataDirectory& directory) {
    return fmt::format("{}/{}", directory.path(), broker::kAdoptingFile);
  }

  // Links need one file system.
  const DataDirectory* HomeFor(size_t place) const {
    const auto device_of = [](const std::string& path) {
      struct stat status{};
      return stat(path.c_str(), &status) == 0 ? status.st_dev : 0;
    };
    std::vector<const DataDirectory*> near;
    for (const DataDirectory& directory : directories_) {
      if (device_of(directory.path()) == device_of(old_.paths[place])) near.push_back(&directory);
    }
    return near.empty() ? &directories_[place % directories_.size()] : near[place % near.size()];
  }

  // What an earlier run made is out of date, but only an operator may erase records.
  Result<> SetAside(const AdoptionJob& job) {
    for (const DataDirectory& directory : directories_) {
      const std::string path = fmt::format("{}/{}", directory.path(), job.name);
      if (!PathExists(path)) continue;
      const std::string aside = broker::TaggedPath(path, broker::Use::kStray);
      KELEK_TRY(Rename(path, aside));
      const std::lock_guard lock(mutex_);
      AddNote(report_, aside, "an earlier copy, set aside; remove it when you are sure");
    }
    return {};
  }

  void Count(const AdoptionJob& job, const AdoptedLog& adopted) {
    const std::lock_guard lock(mutex_);
    report_.set_linked_bytes(report_.linked_bytes() + adopted.linked_bytes);
    report_.set_copied_bytes(report_.copied_bytes() + adopted.copied_bytes);
    report_.set_converted_records(report_.converted_records() + adopted.old_messages);
    if (adopted.torn_bytes > 0) {
      AddNote(report_, job.log->path,
              fmt::format("Kafka did not stop cleanly, and {} torn bytes at the end are left out",
                          adopted.torn_bytes));
    }
    if (adopted.open_transactions > 0) {
      AddNote(report_, job.log->path,
              fmt::format("{} transaction(s) are open, and hold back read_committed consumers "
                          "until they end or time out",
                          adopted.open_transactions));
    }
  }

  const KafkaDirectories& old_;
  std::vector<DataDirectory> directories_;
  std::vector<const DataDirectory*> homes_;  // For each of Kafka's directories.
  std::mutex mutex_;
  AdoptionReport& report_;
};

Result<> Perform(const KafkaDirectories& old, const broker::Options& target,
                 std::span<const AdoptionJob> jobs, AdoptionReport& report) {
  Adoption adoption(old, report);
  KELEK_TRY(adoption.Begin(target));
  KELEK_TRY(InParallel("Adopting partitions", jobs.size(), [&](size_t i, size_t) -> Result<> {
    const Result<> done = adoption.Adopt(jobs[i]);
    if (!done) return Fail("cannot adopt {}: {}", jobs[i].name, done.error().message);
    return {};
  }));
  return adoption.Finish();
}

void PrintAdoption(const AdoptionReport& report) {
  cli::Table notes({"DIRECTORY", "NOTE"}, cli::kRowsForPeople);
  for (const AdoptionReport::Note& note : report.notes()) notes.Add({note.path(), note.message()});
  if (!notes.empty()) notes.Print();
  if (FLAGS_validate_only) {
    fmt::print("Broker {} has {} partitions to adopt. Nothing was changed.\n", report.broker_id(),
               report.partitions());
    return;
  }
  fmt::print("Adopted the {} partitions of broker {}: {} linked, {} copied, {} done before.\n",
             report.partitions(), report.broker_id(),
             cli::FormatBytes(static_cast<int64_t>(report.linked_bytes())),
             cli::FormatBytes(static_cast<int64_t>(report.copied_bytes())), report.unchanged());
  if (report.converted_records() > 0) {
    fmt::print("Converted {} records from message formats 0 and 1.\n", report.converted_records());
  }
}

Outcome<> Adopt(const cli::Arguments& arguments) {
  KELEK_ASSIGN(const KafkaDirectories old, KafkaDirectories::Open(arguments[0]));
  KELEK_ASSIGN(const node::Config config, node::ReadConfig(arguments[1]));
  if (!config.broker) return cli::Misuse("{} is not a broker's file", arguments[1]);
  const broker::Options& target = *config.broker;
  KELEK_TRY(CheckApart(old.paths, target.log_dirs));
  KELEK_ASSIGN(const metadata::Image image, cli::MetadataCopy().Fetch());
  KELEK_TRY(CheckSameBroker(old, target, image));
  if (FLAGS_zookeeper.empty()) FLAGS_zookeeper = image.migration->zookeeper;
  KELEK_ASSIGN(const Source source, LoadSource());
  KELEK_TRY(CheckSourceIsAtRest(source, image.migration->start_time_ms));

  AdoptionReport report;
  report.set_broker_id(old.broker_id);
  KELEK_ASSIGN(const std::vector<AdoptionJob> jobs, PlanJobs(old, image, report));
  report.set_partitions(static_cast<uint32_t>(jobs.size()));
  if (!FLAGS_validate_only) KELEK_TRY(Perform(old, target, jobs, report));
  return cli::Show(report, [&] { PrintAdoption(report); });
}

}  // namespace

cli::Commands AdoptCommands() {
  return {{"migrate adopt",
           "KAFKA.properties KELEK.properties",
           "Gives a broker the logs of a stopped Kafka broker.\nRun it on the broker's host, after "
           "`migrate import`. Kafka's directories are not changed.",
           cli::ChangeFlags(fmt::format("no-links,{}", kSourceFlags)),
           {"migrate adopt /etc/kafka/server.properties broker.properties"},
           Adopt}};
}

}  // namespace kelek::migrate
