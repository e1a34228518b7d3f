#ifndef KELEK_BASE_RPC_CONVERT_H_
#define KELEK_BASE_RPC_CONVERT_H_

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <string>
#include <utility>
#include <vector>

#include "base/rpc/types.h"

// Between our types and gRPC's.
namespace kelek::rpc {

// gRPC calls this when it drops its last reference.
inline void FreeSentBytes(void* bytes) { delete static_cast<std::string*>(bytes); }

inline grpc::ByteBuffer ToBuffer(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  const grpc::Slice slice(owned->data(), owned->size(), FreeSentBytes, owned);
  return {&slice, 1};
}

inline std::string TakeBytes(grpc::ByteBuffer& buffer) {
  std::string bytes;
  std::vector<grpc::Slice> slices;
  if (buffer.Dump(&slices).ok()) bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) {
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  buffer.Clear();
  return bytes;
}

inline grpc::Status ToGrpc(const Status& status) {
  return {static_cast<grpc::StatusCode>(status.code), status.message, status.details};
}

inline Status FromGrpc(const grpc::Status& status) {
  return {.code = static_cast<Code>(status.error_code()),
          .message = status.error_message(),
          .details = status.error_details()};
}

}  // namespace kelek::rpc

#endif  // KELEK_BASE_RPC_CONVERT_H_
