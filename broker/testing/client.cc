#include "broker/testing/client.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <cerrno>

namespace kelek::broker {

TestClient::TestClient(uint16_t port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  // The limit is only there to end a failing test.
  const timeval limit = {.tv_sec = 50};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
  const sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  PCHECK(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
}

bool TestClient::Write(std::string_view bytes) {
  return send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void TestClient::StopWriting() { PCHECK(shutdown(socket_.get(), SHUT_WR) == 0); }

bool TestClient::Read(std::string& bytes) {
  if (bytes.empty()) return true;
  const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), MSG_WAITALL);
  PCHECK(count >= 0 || errno == ECONNRESET) << "the server neither answered nor hung up";
  return count == std::ssize(bytes);
}

std::optional<std::string> TestClient::ReadFrame() {
  std::string bytes(sizeof(int32_t), '\0');
  if (!Read(bytes)) return std::nullopt;
  bytes.resize(LoadBigEndian<int32_t>(bytes.data()));
  if (!Read(bytes)) return std::nullopt;
  return bytes;
}

}  // namespace kelek::broker
