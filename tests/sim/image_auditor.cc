#include "tests/sim/image_auditor.h"

#include <fmt/core.h>

#include <functional>

#include "metadata/snapshot.h"

namespace kelek::sim {

using metadata::Image;

void ImageAuditor::OnRestored(const Image& image) {
  previous_ = {};
  hashes_.clear();
  digest_ = 0;
  MoveTo(image);
}

void ImageAuditor::OnCommitted(const Image& image) {
  if (!digests_.contains(image.offset)) CheckElections(image);
  MoveTo(image);
}

void ImageAuditor::MoveTo(const Image& image) {
  for (const auto& [key, record] : metadata::SnapshotChanges(previous_, image)) {
    size_t& hash = hashes_[key];
    digest_ ^= hash;
    hash = record ? std::hash<std::string>()(key + record->SerializeAsString()) : 0;
    digest_ ^= hash;
  }
  previous_ = image;
  if (digests_.try_emplace(image.offset, digest_).first->second != digest_) {
    world_.Violate("ImagesAgree", fmt::format("at offset {}", image.offset));
  }
  if (image.acls.size() % kAclsInTransaction != 0) {
    world_.Violate("NobodySeesHalfATransaction", fmt::format("{} ACLs", image.acls.size()));
  }
}

void ImageAuditor::CheckElections(const Image& image) {
  // One entry may unfence a broker, elect it and then register its successor.
  const auto may_lead = [&](metadata::BrokerId id) {
    const metadata::Broker* before = previous_.FindBroker(id);
    return id == metadata::kNoLeader || image.IsLive(id) || previous_.IsLive(id) ||
           (before != nullptr && before->epoch != image.FindBroker(id)->epoch);
  };
  for (auto topic = image.topics.LowerBound(Uuid{}); !topic.done(); ++topic) {
    const metadata::Topic* old = previous_.FindTopic(topic.key());
    const metadata::Partitions& partitions = topic.value()->partitions;
    for (int32_t index = 0; index < partitions.size(); ++index) {
      const metadata::BrokerId leader = partitions[index].leader;
      if ((old != nullptr && old->partitions[index].leader == leader) || may_lead(leader)) continue;
      world_.Violate("NoFencedBrokerIsElected",
                     fmt::format("broker {} at offset {}", leader, image.offset));
    }
  }
}

}  // namespace kelek::sim
