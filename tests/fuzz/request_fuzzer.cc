// Any bytes either fail to decode as a request, or decode to one that survives a round trip.
#include <glog/logging.h>

#include <cstdint>
#include <string_view>

#include "proto/kafka/api_versions.h"
#include "proto/kafka/create_partitions.h"
#include "proto/kafka/create_topics.h"
#include "proto/kafka/delete_topics.h"
#include "proto/kafka/describe_cluster.h"
#include "proto/kafka/describe_quorum.h"
#include "proto/kafka/fetch.h"
#include "proto/kafka/find_coordinator.h"
#include "proto/kafka/frame.h"
#include "proto/kafka/init_producer_id.h"
#include "proto/kafka/list_offsets.h"
#include "proto/kafka/metadata.h"
#include "proto/kafka/produce.h"
#include "proto/kafka/update_features.h"

namespace kelek::kafka {
namespace {

template <typename Request>
void RoundTrip(const RequestHeader& header, std::string_view body) {
  if (header.api_key != Request::kApi.key || !Request::kApi.Has(header.version)) return;
  const Result<Request> request = DecodeRequest<Request>(body, header.version);
  if (!request) return;
  const Output encoded = EncodeRequest(*request, header.version, header.correlation_id, "");
  std::string_view frame = std::string_view(encoded.bytes).substr(sizeof(int32_t));
  CHECK(TakeRequestHeader(frame));
  const Result<Request> again = DecodeRequest<Request>(frame, header.version);
  CHECK(again && *again == *request);
}

template <typename... Request>
void TryAs(std::string_view frame) {
  if (const Result<RequestHeader> header = TakeRequestHeader(frame)) {
    (RoundTrip<Request>(*header, frame), ...);
  }
}

void Fuzz(std::string_view frame) {
  TryAs<ApiVersionsRequest, CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest,
        DescribeClusterRequest, DescribeQuorumRequest, FetchRequest, FindCoordinatorRequest,
        InitProducerIdRequest, ListOffsetsRequest, MetadataRequest, ProduceRequest,
        UpdateFeaturesRequest>(frame);
}

}  // namespace
}  // namespace kelek::kafka

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  kelek::kafka::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
