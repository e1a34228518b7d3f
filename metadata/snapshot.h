#ifndef KELEK_METADATA_SNAPSHOT_H_
#define KELEK_METADATA_SNAPSHOT_H_

#include <optional>
#include <string>

#include "base/generator.h"
#include "metadata/image.h"
#include "proto/records.pb.h"

namespace kelek::metadata {

// A snapshot is a set of records, each under a key. Applied in key order they give the image.
// Every key starts with a capital letter.
struct KeyedRecord {
  std::string key;
  std::optional<v1::Record> record;  // Absent: remove the key.
};

// What turns the snapshot of `before` into that of `after`. It costs about what changed.
Generator<KeyedRecord> SnapshotChanges(Image before, Image after);

// The whole snapshot, in an order that can be applied.
inline Generator<KeyedRecord> SnapshotOf(Image image) {
  return SnapshotChanges(Image(), std::move(image));
}

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_SNAPSHOT_H_
