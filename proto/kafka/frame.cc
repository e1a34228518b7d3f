#include "proto/kafka/frame.h"

namespace kelek::kafka {
namespace {

constexpr int16_t kApiVersionsKey = 18;

// With room for the size, and for most messages without growing.
Output StartFrame() {
  Output output;
  output.bytes.reserve(127);
  output.bytes.resize(sizeof(int32_t));
  return output;
}

}  // namespace

Result<RequestHeader> TakeRequestHeader(std::string_view& frame) {
  RequestHeader header;
  Reader in(frame, /*version=*/0, /*flexible=*/false, /*max_array_bytes=*/0);
  in.Read(header.api_key);
  in.Read(header.version);
  in.Read(header.correlation_id);
  in.Read(header.client_id, /*may_be_null=*/true);
  if (in.fault() != nullptr) return Fail("malformed request header: {}", in.fault());
  frame = in.rest();
  return header;
}

namespace internal {

Output StartRequest(const Api& api, int16_t version, int32_t correlation_id,
                    const std::string& client_id) {
  Output output = StartFrame();
  Writer out(output, version, /*flexible=*/false);
  out.Write(api.key);
  out.Write(version);
  out.Write(correlation_id);
  out.Write(client_id);
  Writer(output, version, api.IsFlexible(version)).WriteNoTags();
  return output;
}

Output StartResponse(const Api& api, int16_t version, int32_t correlation_id) {
  Output output = StartFrame();
  Writer out(output, version, ResponseHeaderHasTags(api, version));
  out.Write(correlation_id);
  out.WriteNoTags();
  return output;
}

// A client reads the ApiVersions header before it knows which version it was answered in.
bool ResponseHeaderHasTags(const Api& api, int16_t version) {
  return api.IsFlexible(version) && api.key != kApiVersionsKey;
}

}  // namespace internal

}  // namespace kelek::kafka
