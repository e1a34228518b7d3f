#ifndef KELEK_CONTROLLER_COMMANDS_PARTITION_RECORDS_H_
#define KELEK_CONTROLLER_COMMANDS_PARTITION_RECORDS_H_

#include "controller/commands/command.h"

namespace kelek::controller {

// Packs changed partitions into records of bounded size.
class PartitionRecords {
 public:
  explicit PartitionRecords(Records& records) : records_(records) {}

  // A topic's partitions come in ascending order, with no other records added between them.
  void Add(Uuid topic_id, const metadata::Partition& partition);

 private:
  Records& records_;
  Uuid topic_id_;
  v1::PartitionsRecord* open_ = nullptr;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_PARTITION_RECORDS_H_
