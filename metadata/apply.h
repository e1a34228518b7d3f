#ifndef KELEK_METADATA_APPLY_H_
#define KELEK_METADATA_APPLY_H_

#include "base/result.h"
#include "metadata/image.h"
#include "proto/records.pb.h"

namespace kelek::metadata {

// The one way that an image changes: for the log, snapshots, brokers and backups alike. It uses no
// clock, randomness or local config. An error means damage or a record from a newer release;
// skipping the record would leave this node with different metadata, so the caller must stop.
Result<> Apply(const v1::Record& record, Image& image);

// Every record of every change, in order.
Result<> Apply(const v1::Update& update, Image& image);

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_APPLY_H_
