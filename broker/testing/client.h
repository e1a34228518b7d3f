#ifndef KELEK_BROKER_TESTING_CLIENT_H_
#define KELEK_BROKER_TESTING_CLIENT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/testing.h"
#include "proto/kafka/frame.h"

namespace kelek::broker {

// A blocking connection to a loopback port, for tests.
class TestClient {
 public:
  explicit TestClient(uint16_t port);

  // False if the server has hung up.
  bool Write(std::string_view bytes);
  // Nothing if the server hangs up instead.
  std::optional<std::string> ReadFrame();
  void StopWriting();

  template <typename Request>
  void Send(const Request& request, int16_t version = Request::kApi.max_version) {
    CHECK(Write(kafka::EncodeRequest(request, version, sent_++, "test").bytes));
  }

  // Records in the response last until the next one is read.
  template <typename Response>
  Response Receive(int16_t version = Response::kApi.max_version) {
    frame_ = ReadFrame().value();
    return Must(kafka::DecodeResponse<Response>(frame_, version, received_++));
  }

  // For a request that gets no response.
  void SkipResponse() { ++received_; }

  template <typename Request>
  Request::Response Ask(const Request& request, int16_t version = Request::kApi.max_version) {
    Send(request, version);
    return Receive<typename Request::Response>(version);
  }

 private:
  bool Read(std::string& bytes);

  Descriptor socket_;
  std::string frame_;
  int32_t sent_ = 0;
  int32_t received_ = 0;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_TESTING_CLIENT_H_
