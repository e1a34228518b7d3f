#include "tools/console/door.h"

#include <glog/logging.h>

#include <string>

#include "base/clock.h"
#include "base/text.h"

namespace kelek::console {
namespace {

// Any web site can point a name of its own at 127.0.0.1, and so have a browser on this machine
// read for it what needs no login. The request then names that site.
bool IsAddressedToLoopback(const std::string& host_header) {
  const bool has_port = host_header.contains(':') && !host_header.ends_with(']');
  const Result<HostPort> address = HostPort::Parse(host_header + (has_port ? "" : ":80"));
  return address && IsLoopback(ToLower(address->host));
}

}  // namespace

Result<> Door::Open() {
  if (options_.login && options_.login->sasl) {
    KELEK_ASSIGN(authenticator_, security::Authenticator::Make(*options_.login->sasl));
  }
  return {};
}

OrRejection<Identity> Door::Admit(const HttpRequest& request, const metadata::Image& image) {
  if (authenticator_ != nullptr) return CheckHeader(request, image);
  if (request.certified_principal) {
    return Identity{.principal = *request.certified_principal, .is_authenticated = true};
  }
  if (options_.login) {
    return Reject(Status::kForbidden,
                  "This cluster knows its users by their certificates, and your browser showed "
                  "none. The node needs kelek.http.security.protocol=SSL and "
                  "kelek.http.ssl.client.auth=requested.");
  }
  if (options_.on_loopback && !IsAddressedToLoopback(request.host)) {
    return Reject(Status::kForbidden,
                  "A console that listens on loopback and has no login answers only to the names "
                  "localhost, 127.0.0.1 and [::1].");
  }
  return Identity();
}

OrRejection<Identity> Door::CheckHeader(const HttpRequest& request, const metadata::Image& image) {
  // This comes first, so that the page never asks for a password that it would send in the clear.
  if (options_.login->tls && !options_.has_tls && !IsLoopback(request.peer)) {
    return Reject(Status::kForbidden,
                  "This cluster's passwords travel only over TLS. The node needs "
                  "kelek.http.security.protocol=SSL.");
  }
  if (request.authorization.empty()) return Reject(Status::kNeedsLogin, "Log in first.");

  using Verdict = controller::Guesses::Verdict;
  const Verdict verdict = guesses_.Judge(request.peer, request.authorization, Now());
  if (verdict == Verdict::kTooMany) {
    return Reject(Status::kTooManyRequests,
                  "Too many logins from this address have failed. Try again in a second.");
  }
  if (verdict == Verdict::kMayTry) {
    const Result<security::Grant> grant =
        authenticator_->Check(request.authorization, image, WallClockMs());
    if (grant) return grant->identity;
    guesses_.OnFailure(request.peer, request.authorization);
    LOG_EVERY_T(WARNING, 1) << "a login to the console from " << request.peer
                            << " failed: " << Printable(grant.error().message);
  }
  return Reject(Status::kNeedsLogin, "The credentials are not valid.");
}

}  // namespace kelek::console
