#include "controller/commands/settings.h"

#include "base/text.h"

namespace kelek::controller {

Result<> CheckBelongs(const metadata::Image& image, const Settings& settings) {
  const std::string& found = image.cluster_id;
  if (!found.empty() && !settings.cluster_id.empty() && found != settings.cluster_id) {
    return Fail("the metadata has cluster id {}, but kelek.cluster.id is {}", Quoted(found),
                Quoted(settings.cluster_id));
  }
  return CheckUnderstood(image.metadata_version, settings.metadata_versions);
}

}  // namespace kelek::controller
