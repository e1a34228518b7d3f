#ifndef KELEK_PROTO_KAFKA_FRAME_H_
#define KELEK_PROTO_KAFKA_FRAME_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "proto/kafka/reader.h"
#include "proto/kafka/types.h"
#include "proto/kafka/writer.h"

namespace kelek::kafka {

// On the wire a message is its size, a header and a body. Encoding gives all three. Decoding takes
// a frame: what follows the size.

// The memory that a decoded request's arrays may take, in proportion to what was sent for them.
constexpr size_t MaxRequestArrayBytes(size_t request_bytes) {
  return std::min((size_t{1} << 20) + 16 * request_bytes, size_t{64} << 20);
}
inline constexpr size_t kMaxResponseArrayBytes = size_t{1} << 30;

struct RequestHeader {
  int16_t api_key = 0;
  int16_t version = 0;
  int32_t correlation_id = 0;
  std::optional<std::string> client_id;
};

// Removes from `frame` the part of the header that is the same in every API and version.
Result<RequestHeader> TakeRequestHeader(std::string_view& frame);

namespace internal {

Output StartRequest(const Api& api, int16_t version, int32_t correlation_id,
                    const std::string& client_id);
Output StartResponse(const Api& api, int16_t version, int32_t correlation_id);
bool ResponseHeaderHasTags(const Api& api, int16_t version);

template <typename Message>
Output Finish(Output output, const Message& message, int16_t version) {
  Writer(output, version, Message::kApi.IsFlexible(version)).Write(message);
  StoreBigEndian(output.bytes.data(), static_cast<int32_t>(output.size() - sizeof(int32_t)));
  return output;
}

// Bytes after the body are ignored, as in Kafka: some versions of librdkafka send a few.
template <typename Message>
Result<Message> ReadBody(Reader& in) {
  Message message;
  in.Read(message);
  if (in.fault() == nullptr) return message;
  return Fail("malformed {} v{}: {}", Message::kApi.name, in.version(), in.fault());
}

}  // namespace internal

// `rest` is what TakeRequestHeader left.
template <typename Request>
Result<Request> DecodeRequest(std::string_view rest, int16_t version) {
  Reader in(rest, version, Request::kApi.IsFlexible(version), MaxRequestArrayBytes(rest.size()));
  in.SkipTags();
  return internal::ReadBody<Request>(in);
}

template <typename Response>
Output EncodeResponse(const Response& response, int16_t version, int32_t correlation_id) {
  return internal::Finish(internal::StartResponse(Response::kApi, version, correlation_id),
                          response, version);
}

template <typename Request>
Output EncodeRequest(const Request& request, int16_t version, int32_t correlation_id,
                     const std::string& client_id) {
  return internal::Finish(internal::StartRequest(Request::kApi, version, correlation_id, client_id),
                          request, version);
}

template <typename Response>
Result<Response> DecodeResponse(std::string_view frame, int16_t version, int32_t correlation_id) {
  Reader in(frame, version, Response::kApi.IsFlexible(version), kMaxResponseArrayBytes);
  int32_t answered = correlation_id;
  in.Read(answered);
  if (answered != correlation_id) {
    return Fail("got the response to request {} in place of {}", answered, correlation_id);
  }
  if (internal::ResponseHeaderHasTags(Response::kApi, version)) in.SkipTags();
  return internal::ReadBody<Response>(in);
}

}  // namespace kelek::kafka

#endif  // KELEK_PROTO_KAFKA_FRAME_H_
